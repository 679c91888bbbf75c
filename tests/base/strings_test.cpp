#include "base/text/strings.hpp"

#include <gtest/gtest.h>

#include <cstdint>

namespace framejet {
namespace {

using Parts = std::vector<std::string_view>;

TEST(Strings, OnlyAsciiCapitalsAreLowered) { EXPECT_EQ(ascii_lower("@AZ[Éi"), "@az[Éi"); }

TEST(Strings, EmptyPartsSurviveSplittingAndJoining) {
  EXPECT_EQ(split(",a,,bc,", ','), (Parts{"", "a", "", "bc", ""}));
  EXPECT_EQ(split("", ','), Parts{""});
  EXPECT_EQ(join(split(",a,,bc,", ','), "; "), "; a; ; bc; ");
  EXPECT_EQ(join(Parts{}, ", "), "");
}

TEST(Strings, ACharacterKeepsItsBytes) {
  EXPECT_EQ(join(split_characters("\x80京Aé"), "|"), "\x80|京|A|é");
}

TEST(Strings, AReplacementIsNotSearchedAgain) {
  EXPECT_EQ(replace_all("{a}/{a}", "{a}", "{a}{a}"), "{a}{a}/{a}{a}");
}

TEST(Strings, AnIntegerIsAllOfItsTextAndFits) {
  EXPECT_EQ(parse_integer<int>("-12"), -12);
  EXPECT_EQ(parse_integer<std::uint8_t>("fF", 16), 255);
  for (const char* text : {"", " 1", "1 ", "+1", "-1", "1.0", "256"}) {
    EXPECT_EQ(parse_integer<std::uint8_t>(text), std::nullopt) << text;
  }
}

TEST(Strings, TheSpellingDistanceCountsEditsButNotCase) {
  EXPECT_EQ(edit_distance("Kitten", "sITting"), 3U);
  EXPECT_EQ(edit_distance("", "abc"), 3U);
}

}  // namespace
}  // namespace framejet
