framejet_tests(cascade LINKS framejet_pipeline)
