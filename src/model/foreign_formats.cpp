#include "model/foreign_formats.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

namespace framejet {
namespace {

struct ForeignFormat {
  std::array<std::string_view, 3> beginnings;
  std::array<std::string_view, 4> extensions;
  std::string_view advice;
};

// A failed download keeps the model's extension, so the rows that detect one come first.
constexpr ForeignFormat kForeignFormats[] = {
    {{"version https://git-lfs"}, {}, "it is a Git LFS pointer, not the model: run `git lfs pull`"},
    {{"<!DOCTYPE", "<!doctype", "<html"},
     {},
     "it is a web page, not the model: download the raw file"},
    {{"ftrt", "ptrt"},
     {".engine", ".trt", ".plan"},
     "it is a TensorRT engine, which only TensorRT reads: use the ONNX file that it was built "
     "from, "
     "or export one with `yolo export format=onnx` or torch.onnx.export"},
    {{"PK\x03\x04", "\x80\x02"},
     {".pt", ".pth", ".ckpt", ".torchscript"},
     "it is a PyTorch file or another archive, not ONNX: export the model with "
     "`yolo export model=FILE format=onnx` or torch.onnx.export"},
    {{"\x89HDF"},
     {".tflite", ".h5", ".keras"},
     "it is a TensorFlow model, not ONNX: convert it with `python -m tf2onnx.convert`"},
};

}  // namespace

std::optional<std::string_view> explain_foreign_format(const std::string& path) {
  std::error_code ignored;
  std::string head(32, '\0');
  if (!std::filesystem::is_regular_file(path, ignored) ||
      std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head)).gcount() == 0) {
    return std::nullopt;
  }
  const auto begins = [&](std::string_view text) {
    return !text.empty() && head.starts_with(text);
  };
  const auto ends = [&](std::string_view text) { return !text.empty() && path.ends_with(text); };
  for (const ForeignFormat& format : kForeignFormats) {
    if (std::ranges::any_of(format.beginnings, begins) ||
        std::ranges::any_of(format.extensions, ends)) {
      return format.advice;
    }
  }
  return std::nullopt;
}

}  // namespace framejet
