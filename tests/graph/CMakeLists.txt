add_library(framejet_onnx_cases STATIC ../support/onnx_cases.cpp)
target_link_libraries(framejet_onnx_cases PUBLIC framejet_graph framejet_test_support)
target_compile_definitions(framejet_onnx_cases PRIVATE
  FRAMEJET_DEFAULT_ONNX_CASES="/usr/share/libonnx-testdata/data/node:${PROJECT_SOURCE_DIR}/.deps/onnx-cases")

framejet_tests(graph LINKS framejet_onnx_cases)
