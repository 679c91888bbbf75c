framejet_tests(builder LINKS framejet_engine)
