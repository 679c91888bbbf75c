#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "framejet/results.hpp"

namespace framejet {

/// A sweep index: finds the boxes that overlap an area without testing most of the others.
class BoxIndex {
 public:
  /// No box may have a NaN.
  BoxIndex(const auto& items, const auto& box_of) {
    entries_.reserve(items.size());
    for (const auto& item : items) {
      const Box box = std::invoke(box_of, item);
      entries_.push_back({box, static_cast<int>(entries_.size()), box.x2});
    }
    std::ranges::sort(entries_, {}, [](const Entry& entry) { return entry.box.x1; });
    for (std::size_t i = 1; i < entries_.size(); ++i) {
      entries_[i].right_so_far = std::max(entries_[i].right_so_far, entries_[i - 1].right_so_far);
    }
  }

  /// Calls `visit` with the index of each box that overlaps `area`.
  void for_each_in(const Box& area, const auto& visit) const {
    for (auto entry = std::ranges::upper_bound(entries_, area.x1, {}, &Entry::right_so_far);
         entry != entries_.end() && entry->box.x1 < area.x2; ++entry) {
      if (entry->box.y1 < area.y2 && entry->box.y2 > area.y1 && entry->box.x2 > area.x1) {
        visit(entry->number);
      }
    }
  }

 private:
  struct Entry {
    Box box;
    int number = 0;
    float right_so_far = 0;  ///< The greatest x2 up to and including this entry.
  };

  std::vector<Entry> entries_;
};

}  // namespace framejet
