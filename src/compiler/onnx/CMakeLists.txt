framejet_module(onnx USES quant LINKS ${FRAMEJET_ONNX_PROTO} protobuf::libprotobuf)
target_compile_definitions(framejet_onnx PRIVATE ONNX_NAMESPACE=onnx ONNX_ML=1)
# ONNX's generated headers have a namespace onnx of their own, which ours would hide.
set_source_files_properties(file_reading.cpp file_writing.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
