framejet_tests(network LINKS framejet_engine)
