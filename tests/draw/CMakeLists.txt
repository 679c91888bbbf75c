framejet_tests(draw LINKS framejet_test_clips)
