#include "base/io/files.hpp"

#include <filesystem>

#include "base/io/disk_cache.hpp"
#include "base/parallel.hpp"
#include "base/text/text_file.hpp"
#include "framejet/error.hpp"
#include "support/environment.hpp"

namespace framejet {
namespace {

using namespace std::string_view_literals;
using test::fails_with;

TEST(Files, ErrorsNameThePathAndTheCause) {
  const test::ScratchFolder folder;
  const std::string path = folder.write("long", "12345");
  EXPECT_THAT([&] { read_file(path, 4); }, fails_with<Error>("long: the file is longer"));
  EXPECT_THAT([&] { read_file(folder / "none", 4); }, fails_with<Error>("none: No such file"));
  EXPECT_THAT([&] { read_file(folder.path(), 4); }, fails_with<Error>("Is a directory"));
}

TEST(Text, EveryWayToSaveItReadsTheSame) {
  for (const std::string_view bytes :
       {"a\n\xe4\xba\xba"sv, "\xef\xbb\xbf\x61\r\n\xe4\xba\xba"sv, "a\r\xe4\xba\xba"sv,
        "\xff\xfe\x61\0\r\0\n\0\xba\x4e"sv, "\xfe\xff\0a\0\n\x4e\xba"sv,
        "\xff\xfe\0\0a\0\0\0\n\0\0\0\xba\x4e\0\0"sv, "\0\0\xfe\xff\0\0\0a\0\0\0\n\0\0\x4e\xba"sv}) {
    EXPECT_EQ(decode_text(bytes), "a\n\xe4\xba\xba");
  }
}

TEST(Text, ALegacyEncodingIsRefusedWithItsLine) {
  EXPECT_THAT([] { decode_text("ok\ncaf\xe9\n"); }, fails_with<Error>("line 2 is not UTF-8"));
}

TEST(Text, AnEncodingWithoutItsMarkIsNotGuessed) {
  for (const std::string_view bytes : {"a\0\n\0\xba\x4e"sv, "\0a\0\n"sv, "a\0\0\0"sv}) {
    EXPECT_THAT([&] { decode_text(bytes); }, fails_with<Error>("without a byte-order mark"));
  }
}

TEST(DiskCache, ACutEntryIsAMissUntilItIsStoredAgain) {
  const test::ScratchFolder folder;
  DiskCache cache(folder.path());
  cache.store("key", "content");
  EXPECT_EQ(cache.load("key"), "content");
  EXPECT_EQ(cache.load("other"), std::nullopt);

  std::filesystem::resize_file(folder / content_hash("key"), 35);
  EXPECT_EQ(cache.load("key"), std::nullopt);
  cache.store("key", "content");
  EXPECT_EQ(cache.load("key"), "content");
}

TEST(DiskCache, ReadersNeverSeeAPartOfAnEntry) {
  const test::ScratchFolder folder;
  const std::string content(1 << 18, 'x');
  parallel_for(64, [&](std::int64_t) {
    DiskCache cache(folder.path());
    cache.store("key", content);
    EXPECT_TRUE(cache.load("key") == content);
  });
}

TEST(DiskCache, AnUnwritableFolderCostsOnlyTheCaching) {
  const test::ScratchFolder folder;
  DiskCache cache(folder.write("file", "") + "/cache");
  cache.store("key", "content");
  EXPECT_EQ(cache.load("key"), std::nullopt);
}

}  // namespace
}  // namespace framejet
