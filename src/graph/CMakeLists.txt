framejet_module(graph USES core LINKS Eigen3::Eigen ${FRAMEJET_ONNX_PROTO} protobuf::libprotobuf)
set_source_files_properties(onnx/file_reading.cpp onnx/file_writing.cpp
                            PROPERTIES COMPILE_DEFINITIONS "ONNX_NAMESPACE=onnx;ONNX_ML=1")
