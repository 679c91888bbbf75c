framejet_tests(ir)
