#pragma once

#include <string>

namespace framejet::test {

/// The ONNX file of a detector in the yolov8 format, from `images`, 1x3x32x32, to 1x7x21. It finds
/// one box, the middle half of the picture. Its classes are red, green and blue, and their scores
/// are the picture's mean colour. Like many exports, it has a batch of 1 built into its reshapes.
std::string color_model();

}  // namespace framejet::test
