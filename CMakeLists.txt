cmake_minimum_required(VERSION 3.22)
project(framejet VERSION 0.1.0 LANGUAGES CXX)

option(FRAMEJET_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FRAMEJET_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
set(FRAMEJET_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/modules.cmake)

# A folder may use only folders above it in this list.
foreach(module core cuda graph model passes kernels engine media vision tracking pipeline measure cli)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${module}/CMakeLists.txt)
    add_subdirectory(src/${module})
  endif()
endforeach()

if(FRAMEJET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
