find_package(Eigen3 REQUIRED NO_MODULE)
find_package(Protobuf REQUIRED)
# ONNX's own CMake package also needs libraries that only its checker uses.
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)

framejet_module(graph USES core LINKS Eigen3::Eigen ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
set_source_files_properties(onnx/file.cpp PROPERTIES COMPILE_DEFINITIONS "ONNX_NAMESPACE=onnx;ONNX_ML=1")
