#include <cstdlib>
#include <filesystem>

#include "base/io/disk_cache.hpp"
#include "base/io/files.hpp"
#include "model/loopback_server.hpp"
#include "model/small_models.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr const char* kNet = "hf://acme/nets/net.onnx";
constexpr const char* kBusy = "HTTP/1.1 503 Busy\r\nRetry-After: 0\r\n\r\n";

/// A mock hub that serves file contents from another host, as the real hub does.
class HubTest : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* name :
         {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH",
          "HUGGING_FACE_HUB_TOKEN", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN"}) {
      set(name, "");
    }
    set("HF_HOME", home.path());
    set("HF_ENDPOINT", hub.url() + "/");
    set("no_proxy", "127.0.0.1");
  }

  void TearDown() override {
    for (const auto& [name, value] : saved) {
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    }
  }

  void set(const char* name, const std::string& value) {
    const char* before = std::getenv(name);
    saved.emplace(name, before != nullptr ? std::optional<std::string>(before) : std::nullopt);
    setenv(name, value.c_str(), 1);
  }

  static std::string path_of(const std::string& request) {
    const std::size_t start = request.find(' ') + 1;
    return request.substr(start, request.find(' ', start) - start);
  }

  std::string answer_as_hub(const std::string& request) {
    const std::string path = path_of(request);
    if (hub_answer) {
      return *hub_answer;
    }
    if (path.starts_with("/acme/renamed/")) {
      return fmt::format("HTTP/1.1 307 Moved\r\nLocation: /acme/nets/{}\r\n\r\n", path.substr(14));
    }
    const std::string name = path.substr(path.find('/', path.find("/resolve/") + 9) + 1);
    if (!files.contains(name)) {
      return "HTTP/1.1 404 Not Found\r\n\r\n";
    }
    return fmt::format(
        "HTTP/1.1 302 Found\r\nLocation: {}/{}\r\nX-Repo-Commit: {}\r\nETag: \"pointer\"\r\n"
        "X-Linked-ETag: \"{}\"\r\nX-Linked-Size: {}\r\n\r\n",
        store.url(), name, commit, content_hash(files[name]), files[name].size());
  }

  std::string answer_as_store(const std::string& request) {
    return "HTTP/1.1 200 OK\r\n\r\n" + files[path_of(request).substr(1)];
  }

  std::string in_cache(const std::string& name) const {
    return home / ("hub/models--acme--nets/" + name);
  }

  static void expect_failure(const std::string& location, const std::string& cause) {
    EXPECT_THAT([&] { load_model(location); }, fails_with<ModelError>(cause)) << location;
  }

  std::map<std::string, std::optional<std::string>> saved;
  ScratchFolder home;
  std::map<std::string, std::string> files{{"net.onnx", sum_model_with({1, 2})}};
  std::string commit = std::string(40, 'a');
  std::optional<std::string> hub_answer;
  LoopbackServer store{[this](const std::string& request) { return answer_as_store(request); }};
  LoopbackServer hub{[this](const std::string& request) { return answer_as_hub(request); }};
};

TEST_F(HubTest, DownloadsEachVersionOnceIntoTheStandardLayout) {
  EXPECT_EQ(load_model(kNet).path, in_cache("snapshots/" + commit + "/net.onnx"));
  EXPECT_EQ(read_file(in_cache("refs/main"), 99), commit);
  EXPECT_EQ(std::filesystem::read_symlink(load_model(kNet).path),
            "../../blobs/" + content_hash(files["net.onnx"]));
  commit = std::string(40, 'b');
  EXPECT_THAT(loaded_weights(kNet), ElementsAre(1, 2));
  EXPECT_EQ(store.take_requests().size(), 1);

  commit = std::string(40, 'c');
  files["net.onnx"] = sum_model_with({3, 4});
  EXPECT_THAT(loaded_weights(kNet), ElementsAre(3, 4));
  hub.take_requests();
  EXPECT_THAT(loaded_weights("hf://acme/nets@" + std::string(40, 'a') + "/net.onnx"),
              ElementsAre(1, 2));
  EXPECT_THAT(hub.take_requests(), IsEmpty());
}

TEST_F(HubTest, EscapesNamesAndFollowsARenamedRepository) {
  files["a%20%23%3F.onnx"] = files["net.onnx"];
  set("HF_HUB_CACHE", home / "elsewhere");
  EXPECT_THAT(load_model("hf://acme/renamed@refs/pr/7/a #?.onnx").path,
              StartsWith(home / "elsewhere/models--acme--renamed/"));
  EXPECT_THAT(hub.take_requests().at(0),
              StartsWith("HEAD /acme/renamed/resolve/refs%2Fpr%2F7/a%20%23%3F.onnx "));
}

TEST_F(HubTest, SendsTheTokenToTheHubAlone) {
  home.write("token", "saved\n");
  load_model(kNet);
  EXPECT_THAT(hub.take_requests(),
              testing::AllOf(testing::Not(IsEmpty()), Each(HasSubstr("Bearer saved\r\n"))));
  EXPECT_THAT(store.take_requests(), ElementsAre(testing::Not(HasSubstr("saved"))));
  set("HF_TOKEN", "given\n");
  load_model(kNet);
  EXPECT_THAT(hub.take_requests(), ElementsAre(HasSubstr("Bearer given\r\n")));
}

TEST_F(HubTest, ServesFromTheCacheWhenTheHubCannotBeAsked) {
  files["onnx/net.onnx"] = sum_model_with_external("net.data");
  files["onnx/net.data"] = bytes_of({0, 5, 6});
  const std::string location = "hf://acme/nets/onnx/net.onnx";
  EXPECT_THAT(loaded_weights(location), ElementsAre(5, 6));
  hub_answer = "";
  EXPECT_THAT(loaded_weights(location), ElementsAre(5, 6));
  for (const char* answer : {kBusy, "HTTP/1.1 200 OK\r\n\r\n"}) {
    hub_answer = answer;
    EXPECT_THAT(loaded_weights(location), ElementsAre(5, 6));
    expect_failure(kNet, "'net.onnx' cannot be downloaded");
  }
  hub.take_requests();
  set("HF_HUB_OFFLINE", "True");
  EXPECT_THAT(loaded_weights(location), ElementsAre(5, 6));
  expect_failure(kNet, "HF_HUB_OFFLINE is set");
  EXPECT_THAT(hub.take_requests(), IsEmpty());
}

TEST_F(HubTest, AsksOnceForTheFilesThatMayDescribeAModel) {
  files["onnx/net.onnx"] = files["net.onnx"];
  files["config.json"] = R"({"id2label": {"0": "cat"}})";
  const std::string location = "hf://acme/nets/onnx/net.onnx";
  EXPECT_THAT(load_model(location).hf_settings.class_names, ElementsAre("cat"));
  hub.take_requests();
  EXPECT_THAT(load_model(location).hf_settings.class_names, ElementsAre("cat"));
  EXPECT_THAT(hub.take_requests(), ElementsAre(HasSubstr("net.onnx")));

  // Another client's cache has no record of missing files, so only the hub could say what exists.
  EXPECT_GT(std::filesystem::remove_all(in_cache(".no_exist")), 0);
  hub_answer = kBusy;
  for (const std::string& model : {location, "hf://acme/nets@" + commit + "/onnx/net.onnx"}) {
    expect_failure(model, "config.json' cannot be downloaded");
  }
  hub.take_requests();
  set("HF_HUB_OFFLINE", "1");
  EXPECT_THAT(load_model(location).hf_settings.class_names, ElementsAre("cat"));
  EXPECT_THAT(hub.take_requests(), IsEmpty());
}

TEST_F(HubTest, MendsACutFile) {
  std::filesystem::resize_file(load_model(kNet).path, 3);
  EXPECT_THAT(loaded_weights(kNet), ElementsAre(1, 2));
}

TEST_F(HubTest, DownloadsOnceForCallersAtTheSameTime) {
  std::vector<std::vector<float>> results(4);
  {
    std::vector<std::jthread> callers;
    callers.reserve(results.size());
    for (std::vector<float>& result : results) {
      callers.emplace_back([&result] { EXPECT_NO_THROW(result = loaded_weights(kNet)); });
    }
  }
  EXPECT_THAT(results, Each(ElementsAre(1, 2)));
  EXPECT_EQ(store.take_requests().size(), 1);
}

TEST_F(HubTest, SaysWhatIsWrong) {
  for (const char* location : {"hf://", "hf://acme/nets", "hf://acme/nets/", "hf://../nets/a",
                               "hf://acme/nets/../a", "hf://acme/nets@/a", "hf://acme/nets@../a"}) {
    expect_failure(location, "is written hf://owner/repo/file");
  }
  EXPECT_THAT(hub.take_requests(), IsEmpty());
  expect_failure("hf://acme/nets/other.onnx", "hf://acme/nets/other.onnx: the hub has no such");
  files["net.onnx"] = sum_model_with_external("../w");
  expect_failure(kNet, "leaves the model's folder");

  const std::pair<std::string, const char*> answers[] = {
      {"HTTP/1.1 401 No\r\n\r\n", "HF_TOKEN"},
      {"HTTP/1.1 302 Again\r\nLocation: /loop\r\n\r\n", "redirects more than"},
      {"HTTP/1.1 200 OK\r\nETag: ../x\r\nX-Repo-Commit: " + commit + "\r\n\r\n",
       "no commit or ETag"},
  };
  for (const auto& answer : answers) {
    hub_answer = answer.first;
    expect_failure("hf://acme/nets/other.onnx", answer.second);
  }
}

}  // namespace
}  // namespace framejet::test
