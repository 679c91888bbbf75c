# A user's project. It takes framejet from GIT_URL, or else from an installation.

cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(GIT_URL)
  # Names that a project of this field may well have taken.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(FFMPEG IMPORTED_TARGET GLOBAL libavutil)
  foreach(name core count_objects decode_alone resnet50)
    add_custom_target(${name})
  endforeach()

  include(FetchContent)
  FetchContent_Declare(framejet GIT_REPOSITORY ${GIT_URL} GIT_TAG ${GIT_TAG})
  FetchContent_MakeAvailable(framejet)
else()
  find_package(framejet ${WANTED_VERSION} REQUIRED)
endif()

add_executable(count ../../../examples/count_objects.cpp)
target_link_libraries(count PRIVATE framejet::framejet)
add_custom_target(version framejet::command --version)
