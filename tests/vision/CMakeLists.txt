framejet_tests(vision)
