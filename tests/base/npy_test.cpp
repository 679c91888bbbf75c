#include "framejet/npy.hpp"

#include "base/io/files.hpp"
#include "framejet/error.hpp"
#include "support/environment.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

using namespace std::string_literals;

std::string npy_file(std::string_view type, std::string_view shape, const std::string& data,
                     std::string_view fortran = "False", char version = 1) {
  const std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", type, fortran, shape);
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

TEST(Npy, ReadsBackWhatItWrites) {
  const ScratchFolder folder;
  for (int type = 0; type <= static_cast<int>(DataType::kBool); ++type) {
    for (const Shape& shape : {Shape{}, Shape{5}, Shape{2, 0}, Shape{2, 3, 4}}) {
      const Tensor tensor = random_tensor(shape, 1, 0, 100).cast(static_cast<DataType>(type));
      write_npy(folder / "t.npy", tensor);
      const Tensor read = read_npy(folder / "t.npy");
      EXPECT_EQ(read.type(), tensor.type());
      EXPECT_THAT(read, is_close_to(tensor, 0));
      EXPECT_EQ((read_file(folder / "t.npy", 999).size() - tensor.bytes().size()) % 64, 0);
    }
  }
}

TEST(Npy, ReadsEveryOrderAndVersion) {
  const ScratchFolder folder;
  const std::pair<std::string, Tensor> rows[] = {
      {npy_file("'|u1'", "(2, 3)", "\1\4\2\5\3\6", "True"),
       Tensor::of<std::uint8_t>({2, 3}, {1, 2, 3, 4, 5, 6})},
      {npy_file("'>i4'", "(1L,)", "\0\0\1\2"s, "False", 2), Tensor::of<std::int32_t>({1}, {258})},
      {npy_file("'>f8'", "(2,)", "\x3f\xf8\0\0\0\0\0\0\xc0\0\0\0\0\0\0\0"s, "False", 3),
       Tensor::of<float>({2}, {1.5, -2})},
  };
  for (const auto& row : rows) {
    const Tensor read = read_npy(folder.write("t.npy", row.first));
    EXPECT_EQ(read.type(), row.second.type());
    EXPECT_THAT(read, is_close_to(row.second, 0));
  }
}

TEST(Npy, NamesABadFileAndItsFault) {
  const ScratchFolder folder;
  EXPECT_THAT([&] { read_npy(folder / "t.npy"); }, fails_with<SourceError>("t.npy: No such file"));
  const std::pair<std::string, const char*> rows[] = {
      {"", "t.npy: the file is empty"},
      {"PK\3\4 and so on", "numpy.save"},
      {npy_file("'<f4'", "(2,)", "").substr(0, 20), "cut short within its header"},
      {npy_file("'<f4'", "(2,)", "1234567"), "takes 8 bytes, but it holds 7"},
      {npy_file("'<f4'", "(99999, 99999)", ""), "past the limit"},
      {npy_file("'<f4'", "(two,)", ""), "not a tuple"},
      {npy_file("'|O'", "(1,)", ""), "its elements are '|O'"},
      {npy_file("[('a', '<f4')]", "(1,)", "1234"), "records"},
      {npy_file("'<f4'", "()", "1234", "False", 4), "version 4"},
  };
  for (const auto& row : rows) {
    EXPECT_THAT([&] { read_npy(folder.write("t.npy", row.first)); },
                fails_with<SourceError>(row.second));
  }
}

}  // namespace
}  // namespace framejet::test
