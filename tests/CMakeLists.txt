find_package(GTest REQUIRED)
include(GoogleTest)

add_library(framejet_test_support STATIC support/environment.cpp support/process.cpp
                                         support/servers.cpp support/tensors.cpp)
set_source_files_properties(support/servers.cpp PROPERTIES
                            COMPILE_DEFINITIONS FRAMEJET_CONDA_BIN="${PROJECT_SOURCE_DIR}/.deps/conda/bin")
target_include_directories(framejet_test_support PUBLIC .)
target_link_libraries(framejet_test_support PUBLIC framejet_cuda GTest::gmock GTest::gtest_main)

add_library(framejet_no_unloading OBJECT support/no_unloading.cpp)
if(FRAMEJET_SANITIZE)
  target_sources(framejet_test_support INTERFACE $<TARGET_OBJECTS:framejet_no_unloading>)
  foreach(program IN ITEMS framejet count_objects resnet50)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:framejet_no_unloading>)
  endforeach()
endif()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
