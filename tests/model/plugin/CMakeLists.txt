# The tests build the example outside the tree. This copy is for the lint, and for a GPU host
# that has no compiler.
add_library(threshold_pool MODULE ${PROJECT_SOURCE_DIR}/examples/plugin/threshold_pool.cpp)
target_include_directories(threshold_pool PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(threshold_pool PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

framejet_tests(plugin LINKS framejet_engine framejet_test_graphs)
target_compile_definitions(plugin_tests PRIVATE FRAMEJET_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(plugin_tests threshold_pool)
