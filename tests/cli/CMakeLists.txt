framejet_tests(cli LINKS framejet_tools framejet_test_clips
                         nlohmann_json::nlohmann_json ${FRAMEJET_ONNX_PROTO} protobuf::libprotobuf)
target_compile_definitions(cli_tests PRIVATE ONNX_NAMESPACE=onnx ONNX_ML=1
                                             FRAMEJET_EXAMPLES_DIR="${PROJECT_SOURCE_DIR}/examples")

add_library(printing_profiler MODULE stand_ins/printing_profiler.cpp)
set_target_properties(printing_profiler PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_library(idle_driver MODULE stand_ins/idle_driver.cpp)
target_include_directories(idle_driver PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(idle_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/idle_driver
                                             OUTPUT_NAME cuda SUFFIX .so.1)
add_dependencies(cli_tests framejet count_objects resnet50 printing_profiler idle_driver)
