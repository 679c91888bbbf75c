#include <filesystem>

#include "base/io/files.hpp"
#include "support/environment.hpp"
#include "targets.hpp"

namespace framejet::test {
namespace {

TEST(Fuzzing, ReachesPastTheChecksums) {
  const std::string options =
      R"({"precision":"fp16","tune":"off","batch":1e99,"shapes":[],"layer_precisions":[]})";
  EXPECT_THAT(try_engine_file("\n--\n" + options), testing::HasSubstr("no whole number"));
  EXPECT_THAT(try_engine_file("\n--\n" + std::string(100'000, '[')),
              testing::HasSubstr("options are not in the form"));
}

}  // namespace
}  // namespace framejet::test
