if(NOT FRAMEJET_PYTHON)
  return()
endif()

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  add_test(NAME Python.${name} COMMAND ${FRAMEJET_PYTHON_EXECUTABLE} -m pytest -q -rs ${file})
  set_tests_properties(
    Python.${name}
    PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;FRAMEJET_COMMAND=$<TARGET_FILE:framejet>"
               TIMEOUT 600)
endforeach()
