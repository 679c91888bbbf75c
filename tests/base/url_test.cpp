#include "base/url.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/text/strings.hpp"

namespace framejet::test {
namespace {

TEST(UrlTest, PercentCodingKeepsOnlyWhatIsSafe) {
  EXPECT_EQ(percent_encoded("aZ09-._~ /@é", "/"), "aZ09-._~%20/%40%C3%A9");
  EXPECT_EQ(percent_decoded("a%20%c3%A9+%zz%4%"), "a é+%zz%4%");
  EXPECT_EQ(percent_decoded(percent_encoded({"a\0b", 3})), std::string("a\0b", 3));
  EXPECT_EQ(percent_decoded(std::string_view("abc").substr(0, 0)), "");
}

std::string parts_of(const Url& url) {
  return fmt::format("{}|{}|{}|{}|{}", url.scheme, url.user, url.password, url.hosts, url.path);
}

TEST(UrlTest, IsSplitAsPeopleTypeIt) {
  const std::pair<const char*, const char*> rows[] = {
      {"RTSP://Cam", "rtsp|||Cam|"},
      {"rtsp://me:p@ s#?/s@10.0.0.1:554/a?b", "rtsp|me|p@ s#?/s|10.0.0.1:554|/a?b"},
      {"mqtts://me:p%40%2f%@[::1]/a%20b/{source}", "mqtts|me|p@/%|[::1]|/a%20b/{source}"},
      {"kafka://me@a:1,b/t", "kafka|me||a:1,b|/t"},
  };
  for (const auto& [text, parts] : rows) {
    for (const LoginEnd end : {LoginEnd::kGuess, LoginEnd::kLastAt}) {
      EXPECT_EQ(parts_of(parse_url(text, end)), parts);
      EXPECT_FALSE(parse_url(text, end).is_ambiguous) << text;
    }
  }
}

TEST(UrlTest, AnAtSignAfterTheHostIsGuessedOrReported) {
  EXPECT_EQ(parts_of(parse_url("http://h.example/a@2x.mp4")), "http|||h.example|/a@2x.mp4");
  EXPECT_EQ(parts_of(parse_url("mqtt://me:12#x@b", LoginEnd::kLastAt)), "mqtt|me|12#x|b|");
  EXPECT_TRUE(parse_url("mqtt://me:12/x@b", LoginEnd::kLastAt).is_ambiguous);
  for (const char* text : {"mqtt://me:/x@b", "mqtt://me:0/x@b", "mqtt://me%40x:12/x@b"}) {
    EXPECT_FALSE(parse_url(text, LoginEnd::kLastAt).is_ambiguous) << text;
  }
}

TEST(UrlTest, HostsGetADefaultPortUnlessOneIsMalformed) {
  EXPECT_EQ(join(parse_hosts("a_b:80,1,[::1],[::2]:65535", 9), " ", &HostPort::text),
            "a_b:80 1:9 [::1]:9 [::2]:65535");
  for (const char* text : {"", "a,", ":1", "a:", "a:0", "a:65536", "a:b", "[::1", "a b", "a?b"}) {
    EXPECT_TRUE(parse_hosts(text, 9).empty()) << text;
  }
}

TEST(UrlTest, LosesItsCredentials) {
  const std::pair<const char*, const char*> rows[] = {
      {"rtsp://admin:secret@camera.example:554/main", "rtsp://camera.example:554/main"},
      {"rtsp://admin:p@ss@camera.example/main", "rtsp://camera.example/main"},
      {"rtsp://admin:pa/s#s@camera.example/main", "rtsp://camera.example/main"},
      {"http://[::1]:80/a@2x.mp4", "http://[::1]:80/a@2x.mp4"},
      {"http://camera.example/v?channel=1&Password=x&token=y",
       "http://camera.example/v?channel=1&Password=***&token=***"},
      {"rtsp://admin:12/x@camera/main", "rtsp://camera/main"},
      {"rtsp://admin:a@b/x@camera/main", "rtsp://camera/main"},
      {"http://admin:a@b/x@10.0.0.1/main", "http://10.0.0.1/main"},
      {"rtsp://admin:ab/cd==@camera/main", "rtsp://camera/main"},
      {"http://admin:12/x@camera.example/v", "http://***@camera.example/v"},
      {"http://camera.example/a@2x.mp4", "http://camera.example/a@2x.mp4"},
      {"http://camera.example:81/v?pw=a@b/c&d&channel=2",
       "http://camera.example:81/v?pw=***&channel=2"},
      {"http://h/v?loginuse=me&loginpas=x&YWRtaW4=", "http://h/v?loginuse=***&loginpas=***"},
      {"rtsp://h/user=me&password=x&channel=1&stream=0.sdp?",
       "rtsp://h/user=***&password=***&channel=1&stream=0.sdp?"},
      {"rtsp://h/cam/realmonitor?channel=1&subtype=0",
       "rtsp://h/cam/realmonitor?channel=1&subtype=0"},
      {"rtsp://h/h264Preview_01_main", "rtsp://h/h264Preview_01_main"},
      {"rtsps://h:7441/Ab3dEf6hIj9lMn2p", "rtsps://h:7441/Ab3d***"},
      {"rtsp://admin:secret", "rtsp://***"},
      {"rtsp://h/a?channel=a~b", "rtsp://h/a?channel=***"},
      {"udp://:1234", "udp://:1234"},
      {" rtsp://admin:secret@h/a", " rtsp://h/a"},
      {"admin:secret@rtsp://h/a", "***@rtsp://h/a"},
      {"admin:secret@h/a?pw=x", "***@h/a?pw=***"},
      {"10.0.0.1/user=me_password=x", "10.0.0.1/user=***"},
      {"runs/iou=0.5_score=0.3/a?.mp4", "runs/iou=0.5_score=0.3/a?.mp4"},
      {"key=a@b.mp4", "key=a@b.mp4"},
  };
  for (const auto& [url, shown] : rows) {
    EXPECT_EQ(redact_location(url), shown);
    EXPECT_EQ(without_credentials(shown), shown);
  }
}

TEST(UrlTest, LosesItsCredentialsInAMessage) {
  EXPECT_EQ(without_credentials("from http://a:b c@one/ to 'http://c:d@two/?pw=e': refused"),
            "from http://one/ to 'http://two/?pw=***': refused");
  EXPECT_EQ(without_credentials("Skip (URI=\"key?token=x\")"), "Skip (URI=***\")");
  for (const char* harmless : {"rtsp://h:554/a#2: cannot write me@home.mp4", "", " a\n\"",
                               "use mqtt://h:1883 or hf://owner/repo@revision/file"}) {
    EXPECT_EQ(without_credentials(harmless), harmless);
  }
}

TEST(UrlTest, ShowsNoPieceOfARandomPassword) {
  // Nothing else in these URLs has a 'Z' or a '7'.
  constexpr std::string_view kAlphabet = "ZZ77@/:?#=;%. ,'[";
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string password(1 + random() % 10, ' ');
    std::ranges::generate(password, [&] { return kAlphabet[random() % kAlphabet.size()]; });
    if (password.starts_with("//")) {
      continue;  // "admin://" would be read as a scheme.
    }
    for (const char* form :
         {"rtsp://admin:{}@camera/a", "http://admin:{}@10.0.0.1:81/a", " rtsp://me:{}@h.example",
          "admin:{}@camera/a", "http://10.0.0.1:81/a?pw={}",
          "rtsp://me:x@camera/a?pw={}&channel=1"}) {
      const std::string url = replace_all(form, "{}", password);
      const std::string shown = redact_location(url);
      ASSERT_EQ(shown.find_first_of("Z7"), shown.npos) << url << " gives " << shown;
    }
  }
}

TEST(UrlTest, GetsALoginThatFfmpegReadsRightly) {
  EXPECT_EQ(with_login("rtsp://old:x@host/a", "m:e", "p@ %41/#?\n"),
            "rtsp://m%3Ae:p%40%20%2541%2F%23%3F%0A@host/a");
  EXPECT_EQ(with_login("rtsp://me:a/b#%40@host/a", "", ""), "rtsp://me:a%2Fb%23%40@host/a");
  EXPECT_EQ(with_login("rtsp://me:12/x@host/a", "", ""), "rtsp://me:12%2Fx@host/a");
  EXPECT_EQ(with_login("http://host:80/a@b", "", ""), "http://host:80/a@b");
  EXPECT_EQ(with_login("rtmp://host/a", "me", "a!b:c"), "rtmp://me:a!b:c@host/a");
  EXPECT_EQ(with_login("RTSP://Me:Pw@Host/A?B#C", "", ""), "rtsp://Me:Pw@Host/A?B#C");
}

}  // namespace
}  // namespace framejet::test
