framejet_tests(tasks)
