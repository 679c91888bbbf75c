#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "base/io/files.hpp"
#include "framejet/error.hpp"
#include "media/ffmpeg.hpp"
#include "media/file_types.hpp"
#include "support/clips.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const Clip kTinyClip{.size = {96, 64}, .frames = 3};

std::string content_of(const std::string& path) { return read_file(path, 1 << 30); }

std::string first_part(const std::string& path, double share) {
  const std::string content = content_of(path);
  return content.substr(0, static_cast<std::size_t>(share * content.size()));
}

TEST(SourcesTest, AFolderIsItsImagesInNaturalOrderAndEachVideo) {
  const ScratchFolder folder;
  for (const char* name : {"f10.jpg", "f9.PNG", "F2.jpg", "f002b.jpg", "v10.mp4", "v2.MKV",
                           ".hidden.jpg", "notes.txt", "sub.jpg/deep.jpg"}) {
    folder.write(name, "x");
  }
  const std::vector<MediaSource> sources = find_sources(folder.path());
  ASSERT_EQ(sources.size(), 3);
  EXPECT_EQ(sources[0].kind, MediaSource::Kind::kImageSet);
  EXPECT_EQ(sources[0].name, folder.path());
  EXPECT_THAT(sources[0].files, ElementsAre(folder / "F2.jpg", folder / "f002b.jpg",
                                            folder / "f9.PNG", folder / "f10.jpg"));
  EXPECT_EQ(sources[1].name, folder / "v2.MKV");
  EXPECT_EQ(sources[2].name, folder / "v10.mp4");
}

TEST(SourcesTest, APatternMayLieInAFolderWithBrackets) {
  const ScratchFolder folder;
  for (const char* name : {"[trip]/a10.jpg", "[trip]/a2.jpg", "[trip]/b.jpg"}) {
    folder.write(name, "x");
  }
  EXPECT_THAT(find_sources(folder / "[trip]/a*").at(0).files,
              ElementsAre(folder / "[trip]/a2.jpg", folder / "[trip]/a10.jpg"));
}

TEST(SourcesTest, NothingToReadIsAnError) {
  const ScratchFolder folder;
  folder.write("notes.txt", "x");
  EXPECT_THAT([&] { find_sources(folder.path()); }, fails_with<SourceError>("no images or videos"));
  EXPECT_THAT([&] { find_sources(folder / "*.jpg"); },
              fails_with<SourceError>("*.jpg: no such file"));
  EXPECT_THAT([&] { find_sources(folder / "a.mp4"); },
              fails_with<SourceError>("a.mp4: No such file"));
}

TEST(SourcesTest, PathsAreText) {
  const ScratchFolder folder;
  const std::filesystem::path before = std::filesystem::current_path();
  // FFmpeg looks for a protocol only at the start of a path.
  std::filesystem::current_path(folder.path());
  for (const std::string stem :
       {"12:30", "concat:a|b", "pipe:0", "f%d", "100%", "a*", "[1]", "-", "caf\xe9", "行人 1"}) {
    EXPECT_EQ(read_all(write_clip(stem + ".mp4", kTinyClip)).size(), 3) << stem;
    EXPECT_EQ(read_all(write_image(stem + ".png", kTinyClip)).size(), 1) << stem;
  }
  std::filesystem::current_path(before);
}

TEST(SourcesTest, ContentCountsMoreThanTheExtension) {
  const ScratchFolder folder;
  const std::string png = content_of(write_image(folder / "a.png", kTinyClip));
  EXPECT_EQ(read_all(folder.write("really_png.jpg", png)).size(), 1);
  EXPECT_EQ(find_sources(folder.write("bare", png)).at(0).kind, MediaSource::Kind::kImage);
  EXPECT_EQ(
      read_all(folder.write("a.bin", content_of(write_clip(folder / "a.mkv", kTinyClip)))).size(),
      3);
}

TEST(SourcesTest, ASetSkipsABadImageAndKeepsItsPlace) {
  const ScratchFolder folder;
  write_image(folder / "1.png", kTinyClip);
  folder.write("2.png", "");
  write_image(folder / "3.jpg", {.size = {33, 17}});
  const auto reader = open_reader(find_sources(folder.path()).at(0), {});
  EXPECT_EQ(reader->expected_frames(), 3);
  EXPECT_EQ(reader->read()->file, folder / "1.png");
  EXPECT_FALSE(reader->skipped_files());

  testing::internal::CaptureStderr();
  const std::optional<Frame> third = reader->read();
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "error: " + folder / "2.png: the file is empty\n");
  EXPECT_EQ(third->index, 2);
  EXPECT_EQ(third->picture.size, (Size{33, 17}));
  EXPECT_TRUE(reader->skipped_files());
  EXPECT_FALSE(reader->read());
}

TEST(SourcesTest, ReadsAPipeAndStopsWaitingForIt) {
  const ScratchFolder folder;
  const std::string video = content_of(write_clip(folder / "a.ts", kTinyClip));
  const std::string pipe = folder / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  {
    const std::jthread writer([&] { std::ofstream(pipe) << video; });
    EXPECT_EQ(read_all(pipe).size(), 3);
  }
  std::stop_source stop;
  stop.request_stop();
  EXPECT_THAT([&] { read_all(pipe, {.stop = stop.get_token()}); },
              fails_with<SourceError>("stopped"));
}

/// Overwrites the size in a PNG's header. FFmpeg does not verify the header's CRC.
std::string png_claiming(std::string png, Size size) {
  for (int i = 0; i < 4; ++i) {
    png[16 + i] = static_cast<char>(size.width >> (24 - 8 * i));
    png[20 + i] = static_cast<char>(size.height >> (24 - 8 * i));
  }
  return png;
}

TEST(BadInputTest, GetsOneLineWithTheFileAndTheCause) {
  const ScratchFolder folder;
  const std::string png = content_of(write_image(folder / "whole.png"));
  const std::string jpeg = content_of(write_image(folder / "whole.jpg"));
  const std::string thumbnail = "\xff\xe1\0\x06\xff\xd8\xff\xd9"s;
  std::string text;
  std::string weights = "\x08\x07\x12\x07pytorch";
  std::mt19937 random(7);
  for (int i = 0; i < 20000; ++i) {
    text += "a line of text\n";
    weights += std::string{static_cast<char>(random()), static_cast<char>(random()),
                           static_cast<char>(random()), '\x3d'};
  }
  const Clip index_first{.frames = 30, .muxer_options = "movflags=+faststart"};
  const bool knows_wav = av_find_input_format("wav") != nullptr;

  struct Row {
    std::string name;
    std::string content;
    std::string cause;
  };
  const Row rows[] = {
      {"empty.mp4", "", "the file is empty"},
      {"empty.jpg", "", "the file is empty"},
      {"no_index.mp4", first_part(write_clip(folder / "whole.mp4"), 0.5), "has no index"},
      {"in_index.mp4", content_of(write_clip(folder / "whole.mp4", index_first)).substr(0, 300),
       "cut short"},
      {"cut.jpg", jpeg.substr(0, jpeg.size() / 2), "the JPEG is cut short"},
      {"thumbnail.jpg", jpeg.substr(0, 2) + thumbnail + jpeg.substr(2, jpeg.size() / 2),
       "cut short"},
      {"cut.png", png.substr(0, png.size() / 2), "the PNG is cut short"},
      {"damaged.png", png.substr(0, 100) + png.substr(200), "the PNG cannot be decoded"},
      {"sound.wav", content_of(write_sound(folder / "whole.wav")),
       knows_wav ? "sound, but no video" : "not a video"},
      {"notes.txt", text, "not a video or an image"},
      {"text.mp4", text, "not a video or an image"},
      {"text.jpg", text, "not a JPEG"},
      {"model.onnx", weights, "not a video or an image"},
      {"wide.png", png_claiming(png, {16385, 1}), "16385x1 is beyond the limits"},
      {"large.png", png_claiming(png, {12000, 12000}), "12000x12000 is beyond the limits"},
      {"vast.png", png_claiming(png, {100000, 100000}), "100000x100000 is beyond the limits"},
      {"wide.mkv",
       content_of(
           write_clip(folder / "whole.mkv", {.size = {16400, 8}, .frames = 1, .encoder = "mjpeg"})),
       "16400x8 is beyond the limits"},
  };
  for (const Row& row : rows) {
    const std::string path = folder.write(row.name, row.content);
    testing::internal::CaptureStderr();
    EXPECT_THAT([&] { read_all(path); },
                testing::ThrowsMessage<SourceError>(
                    AllOf(StartsWith(path + ": "), HasSubstr(row.cause), Not(HasSubstr("\n")))));
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "") << row.name;
  }
}

TEST(BadInputTest, ACutVideoGivesItsFramesAndThenTheError) {
  const ScratchFolder folder;
  const std::pair<const char*, const char*> rows[] = {
      {"a.mp4", "movflags=+faststart"},
      {"fragments.mp4", "movflags=+frag_keyframe+empty_moov"},
      {"a.mkv", ""},
      {"a.avi", ""}};
  for (const auto& [name, options] : rows) {
    SCOPED_TRACE(name);
    const std::string whole = write_clip(
        folder / name, {.frames = 40, .encoder_options = "bf=0:g=12", .muxer_options = options});
    EXPECT_EQ(read_all(whole).size(), 40);
    const std::string path = folder.write(name, first_part(whole, 0.7));

    testing::internal::CaptureStderr();
    const auto reader = open_reader(find_sources(path).at(0), {});
    int count = 0;
    const auto read_on = [&] {
      while (const std::optional<Frame> frame = reader->read()) {
        EXPECT_EQ(card_number(to_rgb(frame->picture)), count++);
      }
    };
    EXPECT_THAT(read_on, fails_with<SourceError>(path + ": the file is cut short, after frame"));
    EXPECT_GT(count, 15);
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  }
}

TEST(BadInputTest, ACutInsideAFragmentIsNoticedAtAnyByte) {
  const ScratchFolder folder;
  const std::string whole = content_of(write_clip(
      folder / "a.mp4",
      {.frames = 9, .encoder_options = "bf=0:g=3", .muxer_options = "movflags=+frag_keyframe"}));
  const std::size_t first = whole.find("moof") - 4;
  const std::size_t second = whole.find("moof", first + 8) - 4;
  const std::size_t end = whole.rfind("mfra") - 4;
  ASSERT_LT(second, end);
  for (std::size_t bytes = second; bytes <= end; ++bytes) {
    const std::string cut = whole.substr(0, bytes);
    const auto read_at = [&](std::int64_t at, std::size_t count) { return cut.substr(at, count); };
    const bool is_between_fragments = bytes == end || whole.substr(bytes + 4, 4) == "moof";
    EXPECT_NE(is_truncated_container(read_at, std::ssize(cut)), is_between_fragments) << bytes;
  }
}

TEST(BadInputTest, HardwareDecodingNeedsAGpu) {
  const ScratchFolder folder;
  const std::string path = write_clip(folder / "a.mp4", kTinyClip);
  EXPECT_THAT([&] { read_all(path, {.decoder = DecodeMode::kHardware}); },
              fails_with<SourceError>(path + ": hardware decoding was asked for"));
}

}  // namespace
}  // namespace framejet::test
