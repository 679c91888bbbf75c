add_library(framejet_test_graphs STATIC ../support/graph_cases.cpp ../support/random_graph.cpp
                                        ../support/quantized_graphs.cpp ../support/range_cases.cpp
                                        ../support/overflow_cases.cpp
                                        ../support/step_cases.cpp)
target_link_libraries(framejet_test_graphs PUBLIC framejet_graph framejet_test_support)
target_compile_options(framejet_test_graphs PRIVATE -O0)

framejet_tests(passes LINKS framejet_model framejet_test_graphs)
