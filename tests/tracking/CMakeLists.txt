framejet_tests(tracking)
