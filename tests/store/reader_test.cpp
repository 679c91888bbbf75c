#include <random>

#include "base/io/files.hpp"
#include "base/text/comparable.hpp"
#include "store_fixture.hpp"

namespace framejet::store {
namespace {

using test::fails_with;
using testing::ElementsAre;
using testing::IsEmpty;

bool meets(const NewEvent& event, const EventFilter& filter) {
  const auto is = [](const std::string& wanted, const std::string& name) {
    return wanted.empty() || wanted == name;
  };
  const auto holds_part = [&](const std::string& text) {
    return comparable_text(text).find(comparable_text(filter.text)) != text.npos;
  };
  return event.at >= filter.since.value_or(UtcTime::min()) &&
         event.at < filter.until.value_or(UtcTime::max()) && is(filter.source, event.source) &&
         is(filter.rule, event.rule) && is(filter.label, event.label) &&
         is(filter.type, event.type) &&
         (comparable_text(filter.text).empty() || std::ranges::any_of(event.texts, holds_part));
}

class RandomStoreTest : public StoreTest {
 protected:
  std::string pick(const std::vector<std::string>& words) {
    return words[random_() % words.size()];
  }
  std::string name() { return pick({"", "", "a", "A", "x' OR 1=1 --", "%", "../<b>"}); }
  UtcTime time() { return at_second(static_cast<std::int64_t>(random_() % 200) * 60 - 6000); }
  std::string text(unsigned max_length) {
    std::string text;
    for (auto length = random_() % (max_length + 1); length > 0; --length) {
      text += pick({"A", "a", "B", "1", "1", " ", "-", "Ü", "京", "%", "_", "\"", "*"});
    }
    return text;
  }

  std::mt19937 random_{7};
};

TEST_F(RandomStoreTest, PagesAndCountsAgreeWithAPlainSearch) {
  std::vector<NewEvent> all;
  open();
  for (int i = 0; i < 900; ++i) {
    all.push_back({.id = std::to_string(i),
                   .at = time(),
                   .source = name(),
                   .rule = name(),
                   .type = pick({"crossed", "left"}),
                   .label = name(),
                   .texts = {text(9), text(3)},
                   .record = R"({"time":1})",
                   .origin = std::to_string(i % 3)});
    writer_->add({all.back()});
  }
  writer_->add({}).get();
  std::vector<std::string> replaced = {"gone already"};
  const std::string origins[] = {"1"};
  for (const auto& event : EventReader(path_).findings(origins, "", UtcTime::max()).events) {
    replaced.push_back(event.id);
  }
  writer_->add({}, {}, replaced).get();
  std::erase_if(all, [](const NewEvent& one) { return one.origin == "1"; });
  std::ranges::stable_sort(all, {}, &NewEvent::at);
  std::ranges::reverse(all);

  EventReader reader(path_);
  int found = 0;
  for (int round = 0; round < 300; ++round) {
    const auto sometimes = [&](auto value) {
      return random_() % 3 == 0 ? value : decltype(value)();
    };
    const EventFilter filter{sometimes(std::optional(time())),
                             sometimes(std::optional(time())),
                             sometimes(name()),
                             sometimes(name()),
                             sometimes(name()),
                             sometimes(std::string("left")),
                             text(5)};
    std::vector<UtcTime> edges{time(), time(), time(), time()};
    std::ranges::sort(edges);
    std::vector<std::string> expected;
    CountsByRule expected_counts;
    for (const NewEvent& one : all) {
      if (meets(one, filter)) {
        expected.push_back(one.id);
        if (const auto end = std::ranges::upper_bound(edges, one.at);
            end != edges.begin() && end != edges.end()) {
          ++expected_counts.try_emplace(one.rule, 3).first->second[end - edges.begin() - 1];
        }
      }
    }
    std::vector<std::string> paged;
    EventPage page;
    do {
      page = reader.page(filter, 1 + static_cast<int>(random_() % 60), page.next);
      std::ranges::transform(page.events, std::back_inserter(paged), &StoredEvent::id);
    } while (!page.next.empty());
    ASSERT_EQ(paged, expected) << round;
    ASSERT_EQ(reader.counts(filter, edges), expected_counts) << round;
    found += !expected.empty() && !comparable_text(filter.text).empty() ? 1 : 0;
  }
  EXPECT_GT(found, 50);
}

TEST_F(StoreTest, APlateIsFoundByAnyPartAsPeopleTypeIt) {
  NewEvent car = event("car");
  car.texts = {"MÜ-AB 1234", "X"};
  open().add({car, car, event("other")}).get();
  for (const char* part : {"ü", "mü", "Üab", "b–12", "ＡＢ", "MU\u0308 AB-1234", "x"}) {
    EXPECT_THAT(ids({.text = part}), ElementsAre("car")) << part;
  }
  for (const char* part : {"4x", "%", "_", "ab*", "\"", "ab OR 1", "\xff", "234123"}) {
    EXPECT_THAT(ids({.text = part}), IsEmpty()) << part;
  }
  EXPECT_EQ(EventReader(path_).find("car")->text, "MÜ-AB 1234, X");
}

TEST_F(StoreTest, ABadLimitOrCursorIsRefused) {
  open();
  EventReader reader(path_);
  EXPECT_THAT([&] { reader.page({}, 0); }, fails_with<ConfigError>("from 1 to 1000"));
  EXPECT_THAT([&] { reader.page({}, 5, "1; DROP"); }, fails_with<ConfigError>("earlier page"));
}

TEST_F(StoreTest, SettingsAndTotalsOutlastTheWriter) {
  open().save_setting(SettingKind::kRule, {"z", "1"});
  writer_->save_setting(SettingKind::kRule, {"a'", "2"});
  writer_->save_setting(SettingKind::kRule, {"z", "3"});
  writer_->save_setting(SettingKind::kSource, {"z", "4"});
  writer_->remove_setting(SettingKind::kSource, "z");
  writer_->add({}, {{"gate", "z", "in", "car", 1}, {"gate", "old", "in", "car", 1}});
  writer_->add({}, {{"gate", "z", "in", "car", 5}});
  writer_->remove_totals("", "old");
  writer_.reset();
  EventReader reader(path_);
  using testing::FieldsAre;
  EXPECT_THAT(reader.settings(SettingKind::kRule),
              ElementsAre(FieldsAre("z", "3"), FieldsAre("a'", "2")));
  EXPECT_THAT(reader.settings(SettingKind::kSource), IsEmpty());
  EXPECT_THAT(reader.totals("gate"), ElementsAre(FieldsAre("gate", "z", "in", "car", 5)));
}

TEST_F(StoreTest, ATamperedStoreNamesNoOtherFiles) {
  NewEvent one = event("one");
  one.thumbnail = "jpeg";
  open().add({one}).get();
  writer_.reset();
  const std::string secret = scratch_.write("secret", "x");
  open_store(path_, Database::Mode::kExisting)->run("UPDATE files SET path = '../secret'");
  open_store(path_, Database::Mode::kExisting)->run("UPDATE records SET image = ?", secret);
  EXPECT_EQ(files_of("one").thumbnail + files_of("one").image, "");
  clock_ += 100;
  open({.retain_seconds = 1});
  writer_.reset();
  EXPECT_THAT(ids(), IsEmpty());
  EXPECT_EQ(read_file(secret, 9), "x");
}

}  // namespace
}  // namespace framejet::store
