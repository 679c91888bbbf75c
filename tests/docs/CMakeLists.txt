find_program(FRAMEJET_DOCS_PYTHON python3 REQUIRED)
add_test(NAME Docs.AreTrue COMMAND ${FRAMEJET_DOCS_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/check_docs.py
                                   $<TARGET_FILE:framejet>)
