#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "inference/stage_model.hpp"
#include "preprocess/crops.hpp"

namespace framejet {

/// A stage, with all that its settings say of other stages looked up.
struct StageNode {
  int index = 0;  ///< Its position in the tree.
  StageConfig config;
  ModelTraits traits;

  const StageNode* input = nullptr;        ///< Null if it runs on frames.
  const StageNode* host = nullptr;         ///< The one that it is attached to.
  std::vector<const StageNode*> children;  ///< Those whose input or host it is.
  const StageNode* appearance = nullptr;   ///< The child whose embeddings its tracker uses.

  // Flags for the classes of its input.
  std::vector<unsigned char> takes;
  std::vector<unsigned char> has_two_rows;
  Framing framing;

  const std::string& name() const { return config.name; }
  /// The stage whose objects hold its results.
  const StageNode* parent() const { return host != nullptr ? host : input; }
  int depth() const { return parent() != nullptr ? parent()->depth() + 1 : 0; }

  bool follows() const { return traits.kind == ModelTraits::Kind::kFollows; }
  /// Whether it can run on a frame as soon as that is decoded.
  bool takes_frames() const { return input == nullptr && !follows(); }
  bool finds_objects() const { return traits.kind == ModelTraits::Kind::kDetects || follows(); }
  bool is_tracked() const { return config.track || follows(); }
  /// Whether it may leave out an object that its `where` takes.
  bool is_paced() const { return config.every != Period{} || config.until || config.async; }
  bool reports_endings() const;

  /// The nearest of itself and its ancestors that passes `test`, or null.
  template <typename Test>
  const StageNode* nearest(Test test) const {
    const StageNode* node = this;
    while (node != nullptr && !test(*node)) {
      node = node->parent();
    }
    return node;
  }
  bool is_within(const StageNode& ancestor) const;
  bool is_async() const;
};

/// The positions of `stages`, with each after its input and its host. Throws a ConfigError for an
/// unknown name or a cycle, which takes no model to tell.
std::vector<int> parents_first(std::span<const StageConfig> stages);

class StageTree {
 public:
  /// `traits` has an entry for each stage. Throws a ConfigError if the stages do not fit together.
  StageTree(const PipelineConfig& config, std::span<const ModelTraits> traits);
  StageTree(const StageTree&) = delete;
  StageTree& operator=(const StageTree&) = delete;

  /// Parents come first.
  const std::deque<StageNode>& nodes() const { return nodes_; }
  const StageNode* find(const std::string& name) const;
  /// Throws a ConfigError that lists the names.
  const StageNode& at(const std::string& name) const;
  /// The one stage that passes `test`, or null if there are none or several.
  const StageNode* only(bool (StageNode::*test)() const) const;

 private:
  std::deque<StageNode> nodes_;
};

}  // namespace framejet
