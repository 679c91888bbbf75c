framejet_tests(kernels LINKS framejet_engine framejet_test_graphs)
# These go through a million tilings, and through every element of thousands of results.
set_source_files_properties(conv_coverage.cpp layer_trial.cpp PROPERTIES COMPILE_OPTIONS -O2)
