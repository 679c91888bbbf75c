framejet_tests(analytics)
