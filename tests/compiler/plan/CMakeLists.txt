framejet_tests(plan LINKS framejet_test_graphs)
