#include "tasks/recognition.hpp"

#include <algorithm>

#include "base/text/strings.hpp"

namespace framejet {

std::string_view FormatEvidence::metadata(const std::string& key) const {
  const auto found = model.metadata.find(key);
  return found == model.metadata.end() ? std::string_view() : found->second;
}

std::vector<SqueezedOutput> FormatEvidence::outputs_of_rank(std::size_t rank) const {
  const std::vector<TensorInfo>& outputs = model.outputs;
  std::vector<SqueezedOutput> found;
  for (int i = 0; i < std::ssize(outputs) && (is_named || outputs.size() == 1); ++i) {
    const TensorType& type = outputs[i].type;
    SqueezedOutput squeezed{i};
    std::ranges::copy_if(type.shape, std::back_inserter(squeezed.extents),
                         [](std::int64_t extent) { return extent != 1; });
    squeezed.extents.resize(std::max<std::size_t>(squeezed.extents.size(), 1), 1);
    if (is_float(type.element) && element_count(type.shape) > 0 &&
        squeezed.extents.size() == rank) {
      found.push_back(std::move(squeezed));
    }
  }
  return found;
}

std::optional<SqueezedOutput> FormatEvidence::only_vector(
    const std::function<bool(const SqueezedOutput&)>& wanted) const {
  std::vector<SqueezedOutput> found = outputs_of_rank(1);
  if (found.size() > 1) {
    std::erase_if(found, std::not_fn(wanted));
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

std::string list_ports(std::span<const TensorInfo> ports) {
  const auto describe = [](const TensorInfo& port) {
    return fmt::format("'{}' of {}", port.name, to_string(port.type.shape));
  };
  return ports.empty() ? "none" : join(ports, ", ", describe);
}

}  // namespace framejet
