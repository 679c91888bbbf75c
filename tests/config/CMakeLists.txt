framejet_tests(config LINKS framejet_pipeline)
