#include "sinks/publishing/endpoint.hpp"

#include <algorithm>
#include <set>

#include "config/validation.hpp"
#include "framejet/error.hpp"
#include "single_output.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Endpoints, HaveDefaultsAndANameWithoutCredentials) {
  const struct {
    OutputConfig output;
    std::string name;
    std::string last_host;
    std::string login;
  } cases[] = {
      {{"mqtt://b"}, "mqtt://b/framejet/{source}", "b:1883", ":"},
      {{"MQTTS://me:p%40%2f%@[::1]/a/b%20c"}, "mqtts://[::1]/a/b c", "[::1]:8883", "me:p@/%"},
      {{"mqtt://me:a/b@c:d@b:1/"}, "mqtt://b:1/framejet/{source}", "b:1", "me:a/b@c:d"},
      {{"kafka://a:1,b"}, "kafka://a:1,b/framejet", "b:9092", ":"},
      {{.uri = "kafkas://x:y@b/t", .user = "me", .password = "p", .topic = "u"},
       "kafkas://b/u",
       "b:9093",
       "me:p"},
      {{"rtsp://me:p@b"}, "rtsp://b/{source}", "b:554", "me:p"},
      {{"rtsp://b/a?token=p"}, "rtsp://b/a?token=***", "b:554", ":"},
  };
  for (const auto& row : cases) {
    const Endpoint endpoint = endpoint_of(row.output);
    EXPECT_EQ(endpoint.name(), row.name);
    EXPECT_EQ(endpoint.hosts.back().text(), row.last_host);
    EXPECT_EQ(endpoint.user + ':' + endpoint.password, row.login);
  }
}

TEST(Endpoints, ExplainMistakesWithoutQuotingSecrets) {
  const std::pair<OutputConfig, std::string> cases[] = {
      {{"amqp://me:secret@b"}, "not amqp"},
      {{"mqtt://me:secret"}, "needs a host"},
      {{"mqtt://me:secret@"}, "needs a host"},
      {{"mqtt://me:secret@b:65536"}, "needs a host"},
      {{"mqtt://a,b"}, "needs a host"},
      {{"mqtt://[::1"}, "needs a host"},
      {{"mqtt://me:12/secret@b"}, "%2F"},
      {{"mqtt://b/t?password=secret"}, "no parameters"},
      {{"mqtt://me:secret@b/a/#"}, "without '+', '#'"},
      {{"mqtt://b/{name}"}, "only {source}"},
      {{"kafka://b/a/b"}, "letters, digits"},
      {{"rtsp://b/a b"}, "%20"},
      {{.uri = "mqtt://b", .qos = 3}, "qos must be from 0 to 2"},
      {{.uri = "mqtt://b", .buffer_bytes = 5}, "buffer must be 1024 or more"},
      {{.uri = "mqtt://b", .spool_bytes = 5}, "spool_size must be 1024 or more"},
      {{.uri = "mqtt://b", .client_id = "a\n"}, "client_id must be"},
      {{"rtsp://b", OutputConfig::Send::kEvents}, "takes no 'send'"},
      {{.uri = "rtsp://b", .spool = "s"}, "takes no 'spool'"},
      {{.uri = "kafka://me:secret@b", .qos = 1}, "takes no 'qos'"},
      {{.uri = "mqtt://b", .tls = {"ca.pem"}}, "mqtts://"},
      {{.uri = "rtsp://b", .topic = "t"}, "takes no 'topic'"},
      {{.uri = "kafka://b", .mechanism = "gssapi"}, "scram-sha-256"},
      {{.uri = "mqtt://b", .password = "secret"}, "needs a user"},
      {{"kafka://secret@b"}, "needs a password"},
      {{.uri = "mqtts://b", .tls = {.key = "k.pem"}}, "both"},
      {{.uri = "mqtts://b", .tls = {"missing.pem"}}, "cannot read missing.pem"},
      {{.uri = "mqtts://b", .tls = {"-----BEGIN secret"}}, "paths of files"},
  };
  for (const auto& row : cases) {
    EXPECT_THAT(
        [&] {
          check_values(row.first);
          return SinkSpec(row.first);
        },
        testing::ThrowsMessage<ConfigError>(AllOf(HasSubstr(row.second), Not(HasSubstr("secret")))))
        << row.first.uri;
  }
  EXPECT_THAT([] { check_values(OutputConfig{.uri = "a.jsonl", .qos = 1}); },
              fails_with<ConfigError>("a.jsonl takes no 'qos'"));
}

TEST(Topics, KeepANameAsText) {
  const Endpoint mqtt = endpoint_of({"mqtt://b/{source}/x/{source}"});
  EXPECT_EQ(mqtt.topic_for("$a/+#\n%"), "%24a%2F%2B%23%0A%25/x/%24a%2F%2B%23%0A%25");
  EXPECT_EQ(mqtt.topic_for("<\"人\">{source}"), "<\"人\">{source}/x/<\"人\">{source}");
  EXPECT_EQ(mqtt.topic_for("\xff"), "%FF/x/%FF");
  EXPECT_EQ(endpoint_of({"kafka://b/c.{source}"}).topic_for("gate_1/a.b"), "c.gate_1_x2Fa_x2Eb");
  EXPECT_EQ(endpoint_of({"rtsp://b"}).topic_for("../a.b?"), "_x2E._x2Fa.b_x3F");
}

TEST(Topics, OfDifferentNamesAreValidAndDiffer) {
  std::set<std::string> names{"", std::string(300, 'a'), std::string(301, 'a'), "\xc2\x85"};
  for (int round = 0; round < 3; ++round) {
    for (const std::string& name : std::set(names)) {
      for (const char* piece : {"/", "%", "2F", "_", "x", "_x2F", ".", "#", "\n", "人", "\xe4"}) {
        names.insert(name + piece);
      }
    }
  }
  names.erase("");
  for (const char* url : {"mqtt://b/{source}", "kafka://b/{source}", "rtsp://b/{source}"}) {
    const Endpoint endpoint = endpoint_of({url});
    std::set<std::string> topics;
    for (const std::string& name : names) {
      const std::string topic = endpoint.topic_for(name);
      ASSERT_NO_THROW(endpoint_of({.uri = url, .topic = topic}));
      ASSERT_EQ(topic.find('/'), std::string::npos);
      topics.insert(topic);
    }
    EXPECT_EQ(topics.size(), names.size()) << url;
  }
}

}  // namespace
}  // namespace framejet::test
