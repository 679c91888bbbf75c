framejet_tests(model)
