#include "compiler/ir/reference.hpp"
#include "engine/backend.hpp"

namespace framejet {
namespace {

class ReferenceBackend final : public Backend {
 public:
  explicit ReferenceBackend(Graph graph) : graph_(std::move(graph)) {}

  std::vector<Item> run(std::span<const Item> items) override {
    std::vector<Item> results;
    for (const Item& item : items) {
      results.push_back(reference::run(graph_, item));
    }
    return results;
  }

 private:
  Graph graph_;
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend(Graph graph) {
  return std::make_unique<ReferenceBackend>(std::move(graph));
}

}  // namespace framejet
