# libframejet: all the modules as one shared library, which shows its users the public headers alone.

list(TRANSFORM folders REPLACE "^([a-z]+/)?([a-z]+)$" "framejet_\\2" OUTPUT_VARIABLE module_targets)
list(TRANSFORM module_targets REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(framejet_api SHARED ${objects})
add_library(framejet::framejet ALIAS framejet_api)

target_include_directories(framejet_api INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(framejet_api INTERFACE cxx_std_20)
target_link_libraries(framejet_api PUBLIC fmt::fmt PRIVATE ${module_targets})

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
# Calls within the library stay direct, as they are in a program.
target_link_options(framejet_api PRIVATE LINKER:--version-script=${exports}
                                         LINKER:-Bsymbolic-functions)
set_target_properties(framejet_api PROPERTIES
  OUTPUT_NAME framejet
  EXPORT_NAME framejet
  # Before 1.0, each minor version has an ABI of its own.
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}$<0:>  # The expression prevents a subfolder.
  LINK_DEPENDS ${exports})

# The library loads OpenVINO and NVRTC from the folder framejet-runtime beside it.
if(FRAMEJET_OPENVINO)
  execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/fetch-openvino ${FRAMEJET_RUNTIME_DIR}
                  RESULT_VARIABLE has_failed)
  if(has_failed)
    message(FATAL_ERROR "framejet cannot fetch OpenVINO, which runs models on the CPU. That takes "
                        "a network, and\n  sudo apt-get install python3-pip unzip\n"
                        "-DFRAMEJET_OPENVINO=OFF builds without it.")
  endif()
endif()
file(CREATE_LINK ${FRAMEJET_RUNTIME_DIR} ${PROJECT_BINARY_DIR}/framejet-runtime SYMBOLIC)

include(${CMAKE_CURRENT_LIST_DIR}/nvtx.cmake)
