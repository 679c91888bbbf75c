find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)

framejet_tests(cli LINKS framejet_test_clips nlohmann_json::nlohmann_json ${ONNX_PROTO_LIBRARY}
                         protobuf::libprotobuf)
target_compile_definitions(cli_tests PRIVATE ONNX_NAMESPACE=onnx ONNX_ML=1)
add_dependencies(cli_tests framejet count_objects)
