framejet_tests(onnx LINKS framejet_onnx_cases)
