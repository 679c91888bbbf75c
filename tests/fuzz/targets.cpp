#include "targets.hpp"

#include "framejet/error.hpp"
#include "model/engine_file.hpp"
#include "model/model_file.hpp"
#include "model/sections.hpp"
#include "model/shape_ranges.hpp"

namespace framejet::test {
namespace {

std::string seal_sections(std::string_view rest) {
  constexpr std::string_view kBetween = "\n--\n";
  std::string bytes = "\211FJE\r\n\032\n\001";
  for (const char* name : {"target", "options", "onnx", "kernels"}) {
    const std::string_view content = rest.substr(0, rest.find(kBetween));
    append_section(bytes, name, content);
    rest.remove_prefix(std::min(rest.size(), content.size() + kBetween.size()));
  }
  return bytes;
}

}  // namespace

std::string try_model(std::string_view bytes) try {
  const ModelFile file("model", std::string(bytes), {});
  file.fix_shapes({item_shapes(file.options(), RangePoint::kUsual), Size{8, 8}});
  return "";
} catch (const Error& error) {
  return error.what();
}

std::string try_engine_file(std::string_view bytes) {
  const std::string sealed = is_engine_file(bytes) ? std::string(bytes) : seal_sections(bytes);
  parse_build_target(std::string_view(sealed).substr(0, kBuildTargetBytes));
  return try_model(sealed);
}

}  // namespace framejet::test
