# What a user installs: the library and its CMake package, shell completion, and the schema.

add_executable(parse_pipelines parse_pipelines.cpp)
target_link_libraries(parse_pipelines PRIVATE framejet_config)
target_compile_options(parse_pipelines PRIVATE -O0)

if(NOT FRAMEJET_PYTHON)
  return()
endif()
foreach(name completion install schema)
  add_test(NAME Installing.${name} COMMAND ${FRAMEJET_PYTHON_EXECUTABLE} -m pytest -q -rs
                                           ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(Installing.${name} PROPERTIES ENVIRONMENT FRAMEJET_BUILD=${PROJECT_BINARY_DIR}
                                                     TIMEOUT 600)
endforeach()
