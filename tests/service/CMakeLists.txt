framejet_tests(service LINKS framejet_test_clips nlohmann_json::nlohmann_json ${FRAMEJET_ONNX_PROTO}
                             protobuf::libprotobuf)
target_sources(service_tests PRIVATE ../cli/color_model.cpp)
target_compile_definitions(service_tests PRIVATE ONNX_NAMESPACE=onnx ONNX_ML=1)
add_dependencies(service_tests framejet)
