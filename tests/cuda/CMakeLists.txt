framejet_tests(cuda)
