framejet_tests(eval LINKS framejet_tools)
