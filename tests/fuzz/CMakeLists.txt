framejet_tests(fuzz LINKS framejet_model)
