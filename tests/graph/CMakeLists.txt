add_library(framejet_onnx_cases STATIC ../support/onnx_cases.cpp)
target_link_libraries(framejet_onnx_cases PUBLIC framejet_graph framejet_test_support)

framejet_tests(graph LINKS framejet_onnx_cases)
