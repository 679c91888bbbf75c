find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(support)

add_library(framejet_no_unloading OBJECT support/no_unloading.cpp)
if(FRAMEJET_SANITIZE)
  target_sources(framejet_test_support INTERFACE $<TARGET_OBJECTS:framejet_no_unloading>)
  foreach(program IN ITEMS framejet count_objects resnet50)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:framejet_no_unloading>)
  endforeach()
endif()

file(GLOB_RECURSE folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(FILTER folders EXCLUDE REGEX "^(CMakeLists.txt|support/|fuzz/libfuzzer/|installing/project/)")
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
