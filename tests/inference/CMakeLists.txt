framejet_tests(inference LINKS framejet_media)
