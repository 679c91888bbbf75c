framejet_tests(power LINKS framejet_pipeline)
