find_package(CURL REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)

framejet_module(model USES graph LINKS CURL::libcurl nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS}
                                      ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
set_source_files_properties(portable_onnx.cpp PROPERTIES COMPILE_DEFINITIONS "ONNX_NAMESPACE=onnx;ONNX_ML=1")
