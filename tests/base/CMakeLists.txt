framejet_tests(base)
