# The libraries that several test programs share.

add_library(framejet_test_support STATIC environment.cpp process.cpp servers.cpp tensors.cpp mosquitto.cpp)
target_compile_definitions(framejet_test_support
                           PRIVATE FRAMEJET_CONDA_BIN="${PROJECT_SOURCE_DIR}/.deps/conda/bin")
target_include_directories(framejet_test_support PUBLIC ..)
target_link_libraries(framejet_test_support PUBLIC framejet_cuda GTest::gmock GTest::gtest_main)

add_library(framejet_test_clips STATIC clips.cpp)
target_include_directories(framejet_test_clips PUBLIC ..)
target_link_libraries(framejet_test_clips PUBLIC framejet_media PRIVATE PkgConfig::FRAMEJET_FFMPEG)

file(GLOB graph_sources CONFIGURE_DEPENDS graphs/*.cpp)
add_library(framejet_test_graphs STATIC ${graph_sources})
target_link_libraries(framejet_test_graphs PUBLIC framejet_onnx framejet_plan framejet_test_support)
target_compile_options(framejet_test_graphs PRIVATE -O0)

set_target_properties(framejet_test_support framejet_test_graphs PROPERTIES UNITY_BUILD ON)

add_library(framejet_onnx_cases STATIC onnx_cases.cpp)
target_link_libraries(framejet_onnx_cases PUBLIC framejet_onnx framejet_test_support)
target_compile_definitions(framejet_onnx_cases PRIVATE
  FRAMEJET_DEFAULT_ONNX_CASES="/usr/share/libonnx-testdata/data/node:${PROJECT_SOURCE_DIR}/.deps/onnx-cases")
