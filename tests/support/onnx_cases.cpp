#include "support/onnx_cases.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <utility>

#include "core/files.hpp"
#include "core/log.hpp"
#include "framejet/error.hpp"
#include "graph/onnx/import.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

std::vector<Tensor> read_case_tensors(const std::string& folder, std::string_view kind,
                                      std::size_t count) {
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string path = fmt::format("{}/test_data_set_0/{}_{}.pb", folder, kind, i);
    tensors.push_back(onnx::parse_tensor(read_file(path, onnx::kMaxFileBytes)));
  }
  return tensors;
}

OnnxCase import_case(onnx::File file, const std::vector<Tensor>& tensors,
                     const std::vector<bool>& is_fed) {
  OnnxCase result;
  std::vector<Shape> shapes;
  const std::vector<onnx::FilePort> ports = std::exchange(file.inputs, {});
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (is_fed[i]) {
      file.inputs.push_back(ports[i]);
      shapes.push_back(tensors[i].shape());
      result.inputs.push_back(tensors[i]);
    } else {
      file.initializers[ports[i].name] = tensors[i];
    }
  }
  result.graph = onnx::import_graph(file, shapes);
  return result;
}

bool matches_case(const OnnxCase& known, const std::vector<Tensor>& outputs, double tolerance) {
  bool matches = outputs.size() == known.expected.size();
  for (std::size_t i = 0; matches && i < outputs.size(); ++i) {
    const DataType type = known.expected[i].element();
    const double allowed =
        !is_float(type) ? 0 : std::max(tolerance, type == DataType::kFloat16 ? 2e-3 : 0);
    const Tensor actual = outputs[i].cast(type);
    const auto is_expected = is_close_to(known.expected[i], allowed);
    EXPECT_THAT(actual, is_expected) << "output " << i;
    matches = is_expected.Matches(actual);
  }
  return matches;
}

}  // namespace

std::vector<std::string> onnx_case_folders(bool with_expanded) {
  const char* chosen = std::getenv("FRAMEJET_ONNX_CASES");
  std::error_code is_absent;
  std::vector<std::string> folders;
  for (const auto& entry : std::filesystem::directory_iterator(
           chosen != nullptr ? chosen : "/usr/share/libonnx-testdata/data/node", is_absent)) {
    if (with_expanded || entry.path().filename().string().find("_expanded") == std::string::npos) {
      folders.push_back(entry.path());
    }
  }
  std::ranges::sort(folders);
  return folders;
}

OnnxCase load_onnx_case(const std::string& folder) {
  const onnx::File file = onnx::parse_file(read_file(folder + "/model.onnx", onnx::kMaxFileBytes));
  const std::vector<Tensor> tensors = read_case_tensors(folder, "input", file.inputs.size());
  std::vector<bool> is_fed(tensors.size());
  OnnxCase result = import_case(file, tensors, is_fed);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    try {
      is_fed[i] = true;
      result = import_case(file, tensors, is_fed);
    } catch (const ModelError&) {
      is_fed[i] = false;
    }
  }
  result.expected = read_case_tensors(folder, "output", file.outputs.size());
  return result;
}

OnnxTally run_onnx_cases(const std::vector<std::string>& folders,
                         const std::function<std::vector<Tensor>(const OnnxCase&)>& run,
                         double tolerance) {
  OnnxTally tally;
  for (const std::string& folder : folders) {
    const std::string name = std::filesystem::path(folder).filename();
    SCOPED_TRACE(name);
    OnnxCase known;
    try {
      known = load_onnx_case(folder);
    } catch (const ModelError& error) {
      log::debug("{} is refused: {}", name, error.what());
      ++tally.refused;
      continue;
    }
    bool matches = false;
    EXPECT_NO_THROW(matches = matches_case(known, run(known), tolerance));
    ++(matches ? tally.passed : tally.failed);
  }
  EXPECT_EQ(tally.failed, 0);
  std::cout << tally.passed << " passed, " << tally.refused << " refused, " << tally.failed
            << " failed\n";
  return tally;
}

}  // namespace framejet::test
