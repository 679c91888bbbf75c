add_executable(describe_keys describe_keys.cpp)
target_link_libraries(describe_keys PRIVATE framejet::framejet nlohmann_json::nlohmann_json)
target_compile_options(describe_keys PRIVATE -O0)
set_target_properties(describe_keys PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
