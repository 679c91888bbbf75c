framejet_tests(calibrate LINKS framejet_tools framejet_test_clips framejet_test_graphs)
target_compile_definitions(calibrate_tests
                           PRIVATE VERSION_1_SCALES="${CMAKE_CURRENT_SOURCE_DIR}/version1.json")
add_dependencies(calibrate_tests framejet)
