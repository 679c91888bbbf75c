framejet_tests(core)
