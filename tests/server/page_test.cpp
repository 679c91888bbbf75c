// The live view in a real browser. In expressions, $ and $$ find one element or all.

#include "server/browser.hpp"
#include "server/fake_run.hpp"

namespace framejet::test {
namespace {

testing::Matcher<Position> is_near(double x, double y) {
  return testing::FieldsAre(testing::DoubleNear(x, 0.003), testing::DoubleNear(y, 0.003));
}

RuleConfig load_drawn_rule(Browser& browser) {
  const ScratchFolder folder;
  const std::string yaml = browser.evaluate("$('#yaml').textContent");
  return load_pipeline(folder.write("pipeline.yaml", yaml)).rules.at(0);
}

TEST(Page, AsksForTheTokenShowsNamesAsTextAndDrawsRules) {
  REQUIRE_PROGRAM("chromium");
  FakeSite site({.token = kToken});
  site.run.add(kAwkwardName);
  site.run.change([](Status& status) {
    status.stages = {{kAwkwardName, "cpu"}};
    status.recent_events = {{.id = "1",
                             .source = kAwkwardName,
                             .timestamp = "2026-12-25T08:00:00.120Z",
                             .type = Event::Type::kCrossed,
                             .rule = kAwkwardName,
                             .object = Object{.label = kAwkwardName, .track = 7}}};
  });
  Browser browser;
  browser.open(site.url());
  for (const std::string& token : Words{"a-wrong-token", kToken}) {
    ASSERT_TRUE(browser.sees("$('#login').open"));
    EXPECT_EQ(browser.evaluate("$('#wrong-token').hidden"), token == kToken ? "false" : "true");
    browser.type(token);
    browser.click("#login button");
  }
  ASSERT_TRUE(browser.sees("$('.tile canvas')?.width >= 320"));
  EXPECT_EQ(browser.evaluate("$('.tile .name').textContent"), kAwkwardName);
  EXPECT_EQ(browser.evaluate("$('.tile .rate').textContent"), "25.0 fps");
  EXPECT_EQ(browser.evaluate("$('#events span').textContent"), kAwkwardName + " 7 crossed");

  browser.click(".tile");
  browser.click("#sketch", 0.004, 0.4);
  EXPECT_EQ(browser.evaluate("$('#yaml').hidden"), "true");
  browser.click("#sketch", 0.7, 0.5);
  const RuleConfig line = load_drawn_rule(browser);
  EXPECT_THAT(line.line, testing::ElementsAre(Position{0, line.line.at(0).y}, is_near(0.7, 0.5)));
  EXPECT_THAT(line.sources, testing::ElementsAre(kAwkwardName));

  browser.click("#zone");
  browser.click("#sketch", 0.1, 0.9);
  browser.click("#sketch", 0.6, 0.9);
  EXPECT_THAT(browser.evaluate("$('#advice').textContent"), testing::HasSubstr("cross"));
  browser.click("#undo");
  browser.evaluate("$('#rule-stage').selectedIndex = 1");
  browser.drag("#sketch", 0.7, 0.5, 0.8, 0.25);
  const RuleConfig zone = load_drawn_rule(browser);
  EXPECT_THAT(zone.zone,
              testing::ElementsAre(is_near(0, 0.4), is_near(0.8, 0.25), is_near(0.1, 0.9)));
  EXPECT_EQ(zone.stage, kAwkwardName);
  EXPECT_EQ(browser.evaluate("$$('img').length"), "0");
  EXPECT_EQ(browser.page_errors(), "");

  // If our script ever inserted HTML, the Content Security Policy would block it.
  EXPECT_THROW(browser.evaluate("document.body.innerHTML = '<b>'"), Error);
}

TEST(Page, FollowsManySourcesAndFetchesOnlyThoseInSight) {
  REQUIRE_PROGRAM("chromium");
  FakeSite site;
  Browser browser;
  browser.open(site.url());
  ASSERT_TRUE(browser.sees("$('#figures dd')?.textContent === '0 of 0'"));
  for (int i = 0; i < 64; ++i) {
    site.run.add(fmt::format("camera-{:02}", i));
  }
  site.run.change([](Status& status) {
    status.sources[1].state = SourceStatus::State::kDown;
    status.sources[1].summary.error = kAwkwardName;
  });
  ASSERT_TRUE(browser.sees("$('#figures dd').textContent === '63 of 64'"));
  ASSERT_TRUE(eventually([&] { return site.run.looks()["camera-30"] >= 2; }));
  EXPECT_EQ(browser.evaluate("$('[data-state=down] .trouble').textContent"), kAwkwardName);
  EXPECT_EQ(site.run.looks()["camera-63"], 0);

  browser.click("#filter");
  browser.type("-63");
  EXPECT_TRUE(eventually([&] { return site.run.looks()["camera-63"] > 0; }));
  site.run.remove_source("camera-63");
  EXPECT_TRUE(browser.sees("$$('.tile').length === 63 && !$('#no-tiles').hidden"));

  browser.click("#pause");
  EXPECT_TRUE(eventually([&] {
    const int before = site.requests;
    std::this_thread::sleep_for(std::chrono::milliseconds(1500));
    return site.requests == before;
  }));
  browser.click("#pause");
  site.stop();
  EXPECT_TRUE(browser.sees("$('#notice').textContent.includes('does not answer')"));
  EXPECT_EQ(browser.page_errors(), "");
}

}  // namespace
}  // namespace framejet::test
