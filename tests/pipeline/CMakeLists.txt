framejet_tests(pipeline)
