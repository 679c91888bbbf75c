#include "tracking/vote.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "support/heap.hpp"

namespace framejet {
namespace {

Vote after_reading(const std::vector<std::pair<std::string, float>>& readings, bool votes = true) {
  Vote vote(votes);
  for (const auto& [text, score] : readings) {
    vote.add({.text = text, .score = score}, 0);
  }
  return vote;
}

TEST(Vote, FindsATextThatNoReadingHadRight) {
  const Vote vote = after_reading({{"京ED517", 0.8}, {"苏E0517", 0.8}, {"苏EDS17", 0.8}});
  EXPECT_EQ(vote.result().text, "苏ED517");
  EXPECT_NEAR(*vote.result().score, 0.8 * 2 / 3, 1e-6);
}

TEST(Vote, AChangeOfClassTakesAsLongAtAnyHighRate) {
  for (const int fps : {10, 30, 240}) {
    Vote vote;
    double changed_at = 0;
    for (int frame = 0; frame < 6 * fps && changed_at == 0; ++frame) {
      const double time = 1.0 * frame / fps;
      vote.add({.class_id = time < 5 ? 0 : 1, .score = 0.3F}, time);
      changed_at = vote.result().class_id == 1 ? time : 0;
    }
    EXPECT_NEAR(changed_at, 5.4, 0.05) << fps;
  }
}

TEST(Vote, CountsCharactersAndNotBytes) {
  EXPECT_EQ(after_reading({{"ÖA1", 0.8}, {"OB1", 0.8}, {"ÖB7", 0.8}}).result().text, "ÖB1");
}

TEST(Vote, WeighsByScoreAndKeepsLengthsApart) {
  EXPECT_EQ(after_reading({{"AB", 0.3}, {"AB", 0.3}, {"A8", 0.9}}).result().text, "A8");
  EXPECT_EQ(after_reading({{"ABC", 0.6}, {"ABD", 0.5}, {"1ABD", 0.9}}).result().text, "ABC");
  EXPECT_EQ(after_reading({{"AB", NAN}, {"CD", 0.1}}).result().text, "CD");
}

TEST(Vote, IgnoresEmptyReadings) {
  const Vote blank = after_reading({{"", 1}, {"", 1}, {"", 1}});
  EXPECT_EQ(blank.result().text, "");
  EXPECT_FALSE(blank.is_sure(0));
  const Vote read = after_reading({{"", 1}, {"AB", 0.5}, {"", 1}});
  EXPECT_EQ(read.result().text, "AB");
  EXPECT_EQ(read.result().score, 0.5F);
}

TEST(Vote, IsSureOfThreeThatAgreeAndScoreEnough) {
  EXPECT_FALSE(after_reading({{"AB", 1}, {"AB", 1}, {"AC", 0.1}}).is_sure(0.5));
  const Vote vote = after_reading({{"AB", 0.9}, {"AB", 0.9}, {"AB", 0.9}});
  EXPECT_TRUE(vote.is_sure(0.9));
  EXPECT_FALSE(vote.is_sure(0.95));
}

TEST(Vote, WithoutVotesTheLatestCounts) {
  const Vote vote = after_reading({{"AB", 1}, {"AB", 1}, {"AB", 1}, {"C", 0.2}}, false);
  EXPECT_EQ(vote.result().text, "C");
  EXPECT_FALSE(vote.is_sure(0));
}

TEST(Vote, AClassFollowsALastingChange) {
  Vote vote;
  for (int reading = 0; reading < 1000; ++reading) {
    vote.add({.class_id = 0, .label = "open", .score = 0.9F}, 0);
  }
  EXPECT_TRUE(vote.is_sure(0.89));
  for (int reading = 1; reading <= 5; ++reading) {
    vote.add({.class_id = 1, .label = "shut", .score = 0.9F}, 0);
    EXPECT_EQ(vote.result().label, reading < 5 ? "open" : "shut");
    EXPECT_EQ(vote.result().class_id, reading < 5 ? 0 : 1);
    EXPECT_LT(vote.result().score, 0.8F);
  }
}

TEST(Vote, AveragesEmbeddingsAndTakesTheLatestKeypoints) {
  Vote vote;
  vote.add({.keypoints = {{1, 1}}, .embedding = {1, 0}}, 0);
  vote.add({.embedding = {NAN, 0}}, 0);
  vote.add({.keypoints = {{5, 5}}, .embedding = {0, 1}}, 0);
  EXPECT_THAT(vote.result().embedding, testing::Each(testing::FloatEq(std::sqrt(0.5F))));
  EXPECT_EQ(vote.result().keypoints.at(0).x, 5);
}

TEST(Vote, EndlessMisreadingsTakeNoMoreRoom) {
  Vote vote;
  std::size_t early_bytes = 0;
  for (int reading = 0; reading < 20'000; ++reading) {
    vote.add({.text = reading % 3 == 0 ? "AB123" : std::to_string(reading), .score = 0.9F}, 0);
    early_bytes = reading == 100 ? heap_bytes() : early_bytes;
  }
  EXPECT_EQ(vote.result().text, "AB123");
  EXPECT_LE(heap_bytes(), early_bytes + 16384);
}

}  // namespace
}  // namespace framejet
