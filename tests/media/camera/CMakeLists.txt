framejet_tests(camera LINKS framejet_pipeline framejet_test_clips nlohmann_json::nlohmann_json
                             ${FRAMEJET_ONNX_PROTO} protobuf::libprotobuf)
target_sources(camera_tests PRIVATE ../../cli/color_model.cpp)
target_compile_definitions(camera_tests PRIVATE ONNX_NAMESPACE=onnx ONNX_ML=1
                                                 FRAMEJET_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

foreach(stand_in hung_resolver webcam)
  add_library(${stand_in} MODULE stand_ins/${stand_in}.cpp)
  set_target_properties(${stand_in} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(${stand_in} PRIVATE ${CMAKE_DL_LIBS})
endforeach()
add_dependencies(camera_tests framejet idle_driver hung_resolver webcam)
