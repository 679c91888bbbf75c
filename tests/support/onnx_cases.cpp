#include "support/onnx_cases.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <sstream>
#include <utility>

#include "base/io/files.hpp"
#include "base/log.hpp"
#include "compiler/onnx/import.hpp"
#include "framejet/error.hpp"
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

bool holds_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool lowers_constants_differently(const onnx::FileNode& node) {
  return holds_any(node.type,
                   {"Conv", "Gather", "Scatter", "Gemm", "MatMul", "LSTM", "GRU", "RNN"});
}

/// A rejection is expected for an unlisted operator, an unsupported type, or training mode.
bool is_documented_refusal(std::string_view cause) {
  for (const char* type :
       {"no tensor", "string", "int16", "uint32", "uint64", "complex64", "e4m3fn", "e5m2", "fnuz",
        "int4", "int2", "e2m1", "e8m0", "e2m3", "e3m2"}) {
    if (holds_any(cause, {fmt::format("{} is not supported", type),
                          fmt::format("{}, which is not supported", type)})) {
      return true;
    }
  }
  return holds_any(cause, {"unknown operator", "it is for training"});
}

bool is_set_aside(std::string_view folder) {
  // ONNX has corrected these cases since Debian's version, and the corrected ones run instead.
  constexpr std::string_view kSetAside[] = {
      "node/test_maxunpool_export_with_output_shape",
      "node/test_resize_downsample_scales_cubic_align_corners",
      "node/test_resize_downsample_scales_linear_align_corners",
      // This case's input rounds to -1 in float32.
      "/test_log1p_near_negative_one_float64"};
  return std::ranges::any_of(kSetAside,
                             [&](std::string_view end) { return folder.ends_with(end); });
}

/// These cases round to bfloat16 after each operator, whereas framejet computes in float32.
double rounding_of_case(const std::string& folder) {
  return holds_any(std::filesystem::path(folder).filename().string(),
                   {"bf16", "bfloat16", "BFLOAT16"})
             ? 1e-2
             : 0;
}

}  // namespace

std::vector<std::string> onnx_case_folders(bool with_expanded) {
  const char* chosen = std::getenv("FRAMEJET_ONNX_CASES");
  std::istringstream roots(chosen != nullptr ? chosen : FRAMEJET_DEFAULT_ONNX_CASES);
  std::vector<std::string> folders;
  for (std::string root; std::getline(roots, root, ':');) {
    std::error_code is_absent;
    for (const auto& entry : std::filesystem::directory_iterator(root, is_absent)) {
      if (with_expanded ||
          entry.path().filename().string().find("_expanded") == std::string::npos) {
        folders.push_back(entry.path());
      }
    }
  }
  std::ranges::sort(folders);
  return folders;
}

OnnxCase load_onnx_case(const std::string& folder, FedInputs fed_inputs) {
  const onnx::File file = onnx::parse_file(read_file(folder + "/model.onnx", onnx::kMaxFileBytes));
  const std::vector<Tensor> tensors = read_case_tensors(folder, "input", file.inputs.size());
  std::vector<bool> is_fed(tensors.size());
  OnnxCase result = import_case(file, tensors, is_fed);
  for (std::size_t i = 0; i < tensors.size() && (i == 0 || fed_inputs == FedInputs::kAll); ++i) {
    try {
      is_fed[i] = true;
      result = import_case(file, tensors, is_fed);
    } catch (const ModelError& error) {
      log::debug("{} takes input {} as a constant: {}", folder, i, error.what());
      is_fed[i] = false;
    }
  }
  result.expected = read_case_tensors(folder, "output", file.outputs.size());
  result.lowers_constants_differently =
      std::ranges::any_of(file.nodes, lowers_constants_differently);
  return result;
}

OnnxTally run_onnx_cases(const std::vector<std::string>& folders,
                         const std::function<std::vector<Tensor>(const OnnxCase&)>& run,
                         double tolerance) {
  OnnxTally tally;
  for (const std::string& folder : folders) {
    SCOPED_TRACE(folder);
    if (is_set_aside(folder)) {
      ++tally.set_aside;
      continue;
    }
    std::vector<OnnxCase> forms;
    try {
      forms.push_back(load_onnx_case(folder));
      if (forms[0].lowers_constants_differently) {
        forms.push_back(load_onnx_case(folder, FedInputs::kFirst));
      }
    } catch (const ModelError& error) {
      EXPECT_TRUE(is_documented_refusal(error.what())) << error.what();
      ++tally.refused;
      continue;
    }
    bool matches = true;
    for (const OnnxCase& form : forms) {
      try {
        matches &= matches_case(form, visible_outputs(form.graph.outputs, run(form)),
                                std::max(tolerance, rounding_of_case(folder)));
      } catch (const std::exception& error) {
        ADD_FAILURE() << error.what();
        matches = false;
      }
    }
    ++(matches ? tally.passed : tally.failed);
  }
  EXPECT_EQ(tally.failed, 0);
  std::cout << tally.passed << " passed, " << tally.refused << " refused, " << tally.failed
            << " failed, " << tally.set_aside << " set aside\n";
  return tally;
}

}  // namespace framejet::test
