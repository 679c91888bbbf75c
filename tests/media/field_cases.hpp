#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "support/clips.hpp"
#include "support/environment.hpp"

namespace framejet::test {

/// A video of a kind that breaks decoders, for the software and the GPU tests alike.
struct FieldCase {
  enum class Nvdec { kTakesIt, kRefusesIt, kDependsOnTheGpu };

  std::string name;  ///< Of its file.
  std::vector<Clip> parts;
  Nvdec nvdec = Nvdec::kTakesIt;
  int tolerance = 0;  ///< Older codecs leave their rounding to the decoder.
};

std::ostream& operator<<(std::ostream& out, const FieldCase& field_case);
std::string field_case_name(const testing::TestParamInfo<FieldCase>& info);

const std::vector<FieldCase>& field_cases();

/// The case's file, or empty if this FFmpeg cannot encode it. If `$FRAMEJET_TEST_CLIPS` names a
/// folder, files are kept there, and so can be taken to a machine with fewer encoders.
std::string provide(const FieldCase& field_case, const ScratchFolder& scratch);

}  // namespace framejet::test
