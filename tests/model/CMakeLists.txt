framejet_tests(model)
target_compile_definitions(model_tests PRIVATE VERSION_1_FILE="${CMAKE_CURRENT_SOURCE_DIR}/version1.fje")
