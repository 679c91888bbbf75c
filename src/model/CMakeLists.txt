framejet_module(model USES onnx LINKS CURL::libcurl nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS}
                                      ${FRAMEJET_ONNX_PROTO} protobuf::libprotobuf PkgConfig::FRAMEJET_FFMPEG)
set_source_files_properties(portable_onnx.cpp PROPERTIES COMPILE_DEFINITIONS "ONNX_NAMESPACE=onnx;ONNX_ML=1")
