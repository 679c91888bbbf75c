#include "sinks/store/earlier_events.hpp"

#include <algorithm>

namespace framejet {

EarlierEvents::EarlierEvents(store::Findings findings, std::span<const std::string> rules,
                             double from_seconds)
    : left_(std::move(findings)) {
  const auto stays = [&](const std::string& rule) { return std::ranges::count(rules, rule) == 0; };
  // The coverage without a rule is there for `ended` events alone.
  const bool has_endings = std::ranges::count(left_.events, "", &store::Findings::Event::rule) > 0;
  std::erase_if(left_.stretches, [&](const store::CoveredPart& stretch) {
    return stays(stretch.rule) && (has_endings || !stretch.rule.empty());
  });
  std::erase_if(left_.events, [&](const store::Findings::Event& event) {
    return event.time < from_seconds || stays(event.rule);
  });
  std::ranges::sort(left_.events, std::greater(), &store::Findings::Event::time);
}

std::vector<std::string> EarlierEvents::take_before(double seconds) {
  std::vector<std::string> ids;
  for (; !left_.events.empty() && left_.events.back().time < seconds; left_.events.pop_back()) {
    ids.push_back(std::move(left_.events.back().id));
  }
  return ids;
}

bool EarlierEvents::continue_past(const std::string& rule, double seconds) const {
  const auto spans_it = [&](const store::CoveredPart& stretch) {
    return stretch.rule == rule && stretch.from <= seconds && seconds < stretch.to;
  };
  return std::ranges::any_of(left_.stretches, spans_it) &&
         std::ranges::count(left_.events, rule, &store::Findings::Event::rule) > 0;
}

}  // namespace framejet
