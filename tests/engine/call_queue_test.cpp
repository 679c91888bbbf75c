#include "engine/call_queue.hpp"

#include <gmock/gmock.h>

#include <future>
#include <latch>

#include "framejet/error.hpp"

namespace framejet {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using Batch = std::vector<int>;

/// A test that waits for this deadline times out.
constexpr Batching kPatient{1h};
/// A batch that contains this work fails.
constexpr int kPoison = -1;

class CallQueueTest : public testing::Test {
 protected:
  void open(int capacity, const Batching& batching) {
    queue.emplace(
        capacity, batching, [this](std::span<int* const> works) { record(works); },
        [this] { return is_device_busy.load(); });
  }

  void call(int work, int items = 1, const Interrupt& interrupt = {}) {
    queue->run(work, items, interrupt);
  }

  /// Returns once the call waits in the queue, which is when it is first polled.
  std::future<void> leave_waiting(int work, int items = 1) {
    const auto polled = std::make_shared<std::latch>(1);
    std::future<void> done = std::async(std::launch::async, [=, this] {
      std::once_flag once;
      call(work, items, [&] { std::call_once(once, [&] { polled->count_down(); }); });
    });
    polled->wait();
    return done;
  }

  std::optional<CallQueue<int>> queue;
  std::vector<Batch> batches;
  std::function<void()> in_next_batch;
  std::atomic<bool> is_device_busy = false;

 private:
  void record(std::span<int* const> works) {
    Batch batch(works.size());
    std::ranges::transform(works, batch.begin(), [](const int* work) { return *work; });
    batches.push_back(batch);
    if (in_next_batch) {
      std::exchange(in_next_batch, {})();
    }
    if (std::ranges::count(batch, kPoison) > 0) {
      throw ModelError("poison");
    }
  }
};

TEST_F(CallQueueTest, ALoneCallerNeverWaits) {
  open(8, kPatient);
  call(1);
  std::async(std::launch::async, [&] { call(2); }).get();
  call(3);
  is_device_busy = true;  // Busy with this caller's own work.
  call(4);
  EXPECT_THAT(batches, ElementsAre(Batch{1}, Batch{2}, Batch{3}, Batch{4}));
}

TEST_F(CallQueueTest, AFullBatchStartsAndWhatDoesNotFitComesNext) {
  open(4, {1h, 9});
  std::future<void> first = leave_waiting(1, 2);
  std::future<void> second = leave_waiting(2);
  call(3, 4);
  EXPECT_THAT(batches, ElementsAre(Batch{1, 2}, Batch{3}));
}

TEST_F(CallQueueTest, TheDeadlineEndsAWait) {
  open(4, {1ms, 2});
  call(1);
  EXPECT_THAT(batches, ElementsAre(Batch{1}));
}

TEST_F(CallQueueTest, CallersWhoHaveOverlappedWaitForOneAnother) {
  open(8, kPatient);
  std::future<void> second;
  std::future<void> third;
  in_next_batch = [&] {
    second = leave_waiting(2);
    third = leave_waiting(3);
  };
  call(1);
  call(4);
  EXPECT_THAT(batches, ElementsAre(Batch{1}, Batch{2, 3, 4}));
}

TEST_F(CallQueueTest, WorkThatIsStillOnTheDeviceCountsAsOverlap) {
  open(8, kPatient);
  call(1);
  is_device_busy = true;
  std::future<void> second = leave_waiting(2);
  call(3);
  EXPECT_THAT(batches, ElementsAre(Batch{1}, Batch{2, 3}));
}

TEST_F(CallQueueTest, ACallerWhoStaysAwayIsWaitedForOnce) {
  open(8, {50ms});
  std::future<void> second;
  in_next_batch = [&] { second = leave_waiting(2); };
  call(1);
  second.get();
  call(3, 1, [] { FAIL() << "it waits"; });
  EXPECT_THAT(batches, ElementsAre(Batch{1}, Batch{2}, Batch{3}));
}

TEST_F(CallQueueTest, AFailureIsItsOwnCallersAlone) {
  open(8, {1h, 3});
  std::future<void> first = leave_waiting(1);
  std::future<void> second = leave_waiting(kPoison);
  call(3);
  EXPECT_NO_THROW(first.get());
  EXPECT_THROW(second.get(), ModelError);
  EXPECT_THAT(batches, ElementsAre(Batch{1, kPoison, 3}, Batch{1}, Batch{kPoison}, Batch{3}));
}

TEST_F(CallQueueTest, AnInterruptedCallLeavesTheQueue) {
  open(8, {1h, 3});
  std::future<void> first = leave_waiting(1);
  EXPECT_THROW(call(2, 1, [] { throw Error("Ctrl-C"); }), Error);
  std::future<void> third = leave_waiting(3);
  call(4);
  EXPECT_THAT(batches, ElementsAre(Batch{1, 3, 4}));
}

TEST_F(CallQueueTest, AnInterruptedCallOutlastsTheBatchThatUsesItsWork) {
  open(8, {1h, 2});
  std::latch has_started(1);
  std::latch is_interrupted(1);
  bool has_ended = false;
  in_next_batch = [&] {
    has_started.count_down();
    is_interrupted.wait();
    has_ended = true;
  };
  const auto interrupt = [&] {
    has_started.wait();
    is_interrupted.count_down();
    throw Error("Ctrl-C");
  };
  std::future<void> first = leave_waiting(1);
  EXPECT_THROW(call(2, 1, interrupt), Error);
  EXPECT_TRUE(has_ended);
}

}  // namespace
}  // namespace framejet
