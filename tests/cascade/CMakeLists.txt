framejet_tests(cascade LINKS framejet_tools)
