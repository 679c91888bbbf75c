#include "analytics/conditions.hpp"

#include <algorithm>

namespace framejet {
namespace {

/// An "or" that ignores unknowns: yes if any is yes, else no if any is no, else unknown.
class AnyOf {
 public:
  void add(Tristate truth) {
    if (truth_ != Tristate::kYes && truth != Tristate::kUnknown) {
      truth_ = truth;
    }
  }

  Tristate truth() const { return truth_; }

 private:
  Tristate truth_ = Tristate::kUnknown;
};

Tristate truth_of(bool holds) { return holds ? Tristate::kYes : Tristate::kNo; }

Tristate opposite(Tristate truth) {
  return truth == Tristate::kUnknown ? truth : truth_of(truth == Tristate::kNo);
}

Tristate has_value(const Object& object, const std::string& stage,
                   const std::vector<std::string>& values) {
  AnyOf any_of;
  if (const auto entry = object.attributes.find(stage); entry != object.attributes.end()) {
    const Attribute& attribute = entry->second;
    for (const std::string& said :
         {attribute.label, attribute.text.value_or(""),
          attribute.class_id ? std::to_string(*attribute.class_id) : ""}) {
      if (!said.empty()) {
        any_of.add(truth_of(std::ranges::find(values, said) != values.end()));
      }
    }
  }
  for (const Object& child : object.children) {
    any_of.add(has_value(child, stage, values));
  }
  return any_of.truth();
}

/// True for a child that its stage's last run did not detect, but that the track keeps for events.
bool is_only_remembered(const Object& child, const Object& parent) {
  const auto search = parent.searches.find(child.stage);
  return search != parent.searches.end() && search->second == 0;
}

Tristate was_found_by(const Object& object, const std::string& name, const std::string& stage) {
  AnyOf any_of;
  if (const auto search = object.searches.find(stage); search != object.searches.end()) {
    any_of.add(truth_of(search->second > 0 && name == stage));
  }
  for (const Object& child : object.children) {
    if (!is_only_remembered(child, object)) {
      const bool is_it = child.stage == stage && (name == stage || name == child.label);
      any_of.add(is_it ? Tristate::kYes : was_found_by(child, name, stage));
    }
  }
  return any_of.truth();
}

Tristate was_found(const Object& object, const std::string& name, const Rule& rule) {
  Tristate any = Tristate::kNo;
  for (const std::string& stage : rule.finders.at(name)) {
    any = std::max(any, was_found_by(object, name, stage));
  }
  return any;
}

}  // namespace

bool was_skipped(const FrameResult& frame, const std::string& stage) {
  return std::ranges::find(frame.skipped, stage) != frame.skipped.end();
}

Skipped skipped_inputs(const FrameResult& frame, const Rule& rule) {
  bool any_skipped = false;
  bool any_ran = false;
  for (const auto& [stage, values] : rule.config.when.attributes) {
    (was_skipped(frame, stage) ? any_skipped : any_ran) = true;
  }
  for (const auto& [name, stages] : rule.finders) {
    for (const std::string& stage : stages) {
      (was_skipped(frame, stage) ? any_skipped : any_ran) = true;
    }
  }
  return !any_skipped ? Skipped::kNone : any_ran ? Skipped::kSome : Skipped::kAll;
}

Tristate evaluate_condition(const Object& object, const Rule& rule) {
  const Condition& when = rule.config.when;
  Tristate all = Tristate::kYes;
  for (const auto& [stage, values] : when.attributes) {
    all = std::min(all, has_value(object, stage, values));
  }
  for (const std::string& name : when.has) {
    all = std::min(all, was_found(object, name, rule));
  }
  for (const std::string& name : when.missing) {
    all = std::min(all, opposite(was_found(object, name, rule)));
  }
  return all;
}

}  // namespace framejet
