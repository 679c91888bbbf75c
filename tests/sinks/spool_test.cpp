#include "sinks/publishing/spool.hpp"

#include <deque>
#include <filesystem>
#include <random>

#include "base/io/files.hpp"
#include "sinks/publishing/send_queue.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

class Spools : public testing::Test {
 protected:
  using Payloads = std::vector<std::string>;

  static Payloads read_all_of(Spool& spool) {
    Payloads payloads;
    while (const std::optional<Spool::Entry> entry = spool.read_next()) {
      payloads.push_back(entry->record.payload);
    }
    return payloads;
  }

  /// Leaves a spool with these records, and gives the path of its only segment.
  std::string leave(const Payloads& payloads) const {
    Spool spool(options);
    for (const std::string& payload : payloads) {
      spool.append({"topic", "key", payload});
    }
    return std::filesystem::directory_iterator(spool.folder())->path();
  }

  Payloads take_all() const {
    Spool spool(options);
    Payloads payloads = read_all_of(spool);
    std::filesystem::remove_all(spool.folder());
    return payloads;
  }

  ScratchFolder folder;
  SpoolOptions options{folder / "spool", "mqtt://b/t"};
};

TEST_F(Spools, ReadVersion1) {
  constexpr std::string_view kSegment =
      "framejet spool 1\n- 45c1dbf81f11f40448479c73d5c1c3ba 1 1 1 tka\n+ "
      "39abf452160fb1a2e7ba96ac228c150b 3 2 2 a/b\n {}";
  write_file_atomically(leave({"x"}), kSegment);
  Spool spool(options);
  EXPECT_THAT(spool.read_next().value().record, testing::FieldsAre("a/b", "\n ", "{}"));
  EXPECT_FALSE(spool.read_next());
  EXPECT_THAT(spool.folder(), testing::HasSubstr("/03a0535c63b3ee8f4299c79b9731715c-"));
}

TEST_F(Spools, LeaveANewerVersionAlone) {
  const std::string path = leave({"x"});
  write_file_atomically(path, "framejet spool 2\nanything");
  EXPECT_THAT(take_all(), testing::IsEmpty());
  EXPECT_EQ(read_file(path, 99), "framejet spool 2\nanything");
}

TEST_F(Spools, LoseOnlyTheRecordThatIsCutOrDamaged) {
  const Payloads all{"one", "two", "six"};
  const std::string whole = read_file(leave(all), 999);
  take_all();
  const std::size_t record_bytes = (whole.size() - kSpoolHeader.size()) / all.size();
  for (std::size_t at = kSpoolHeader.size(); at < whole.size(); ++at) {
    const auto [record, within] = std::ldiv(at - kSpoolHeader.size(), record_bytes);
    write_file_atomically(leave({"x"}), whole.substr(0, at));
    EXPECT_EQ(take_all(), Payloads(all.begin(), all.begin() + record)) << at;

    std::string damaged = whole;
    damaged[at] = '\0';
    write_file_atomically(leave({"x"}), damaged);
    Payloads others = all;
    if (within != kSpoolStateOffset) {
      others.erase(others.begin() + record);
    }
    EXPECT_EQ(take_all(), others) << at;
  }
}

TEST_F(Spools, ArePrivateToAProcessAnOutputAndAUser) {
  {
    Spool first(options);
    first.append({.payload = "first"});
    Spool second(options);
    EXPECT_EQ(second.unread(), 0);
    second.append({.payload = "second"});
    namespace fs = std::filesystem;
    EXPECT_EQ(fs::status(first.folder()).permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::directory_iterator(first.folder())->status().permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
  EXPECT_EQ(Spool({options.folder, "mqtt://other/t"}).unread(), 0);
  EXPECT_THAT(take_all(), testing::UnorderedElementsAre("first", "second"));
  EXPECT_TRUE(std::filesystem::is_empty(options.folder));
}

TEST_F(Spools, DropTheOldestWhenFull) {
  options.max_bytes = 4096;
  Spool spool(options);
  for (int i = 0; i < 500; ++i) {
    spool.append({.payload = std::to_string(i)});
  }
  std::uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(spool.folder())) {
    bytes += entry.file_size();
  }
  EXPECT_THAT(bytes, testing::AllOf(testing::Gt(3500), testing::Le(4096)));
  const Payloads kept = read_all_of(spool);
  EXPECT_EQ(kept.back(), "499");
  EXPECT_EQ(kept.front(), std::to_string(500 - kept.size()));
  EXPECT_EQ(spool.take_losses(), 500 - kept.size());
}

TEST_F(Spools, KeepASendQueueInOrderThroughOutagesAndRestarts) {
  options.max_bytes = 1 << 16;  // Makes the segments small.
  std::mt19937 random(3);
  std::optional<SendQueue> queue(std::in_place, 1 << 20, std::make_unique<Spool>(options));
  std::deque<std::string> expected;
  std::deque<const Message*> in_flight;
  for (int step = 0; step < 5000; ++step) {
    const unsigned choice = random() % 100;
    if (choice < 30) {
      const bool is_event = choice < 20;
      const Message message{
          .is_live = true, .payload = fmt::format("{}{}", is_event ? 'e' : 'f', step), .size = 1};
      is_event ? queue->push_to_spool(message) : void(queue->push(message));
      expected.push_back(message.payload);
    } else if (choice < 68 && in_flight.size() < expected.size()) {
      in_flight.push_back(queue->start_sending());
      ASSERT_EQ(in_flight.back()->payload, expected[in_flight.size() - 1]);
    } else if (choice < 97 && !in_flight.empty()) {  // Kafka confirms its partitions in any order.
      const std::size_t index = random() % in_flight.size();
      queue->acknowledge(in_flight[index]->id);
      in_flight.erase(in_flight.begin() + index);
      expected.erase(expected.begin() + index);
    } else if (choice == 97) {
      queue->requeue_in_flight();
      in_flight.clear();
    } else if (choice == 98) {
      queue.reset();
      queue.emplace(1 << 20, std::make_unique<Spool>(options));
      std::erase_if(expected, [](const std::string& payload) { return payload[0] == 'f'; });
      in_flight.clear();
    }
    ASSERT_EQ(queue->count(), expected.size());
  }
}

}  // namespace
}  // namespace framejet::test
