framejet_tests(fuzz LINKS framejet_model)
target_compile_definitions(fuzz_tests PRIVATE FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
