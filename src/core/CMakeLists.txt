find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

framejet_module(core LINKS spdlog::spdlog PkgConfig::XXHASH ${CMAKE_DL_LIBS})
target_link_libraries(framejet_core PUBLIC fmt::fmt Threads::Threads)

set(FRAMEJET_RUNTIME_DIR ${PROJECT_SOURCE_DIR}/.deps/lib CACHE PATH "Where set-up puts OpenVINO and NVRTC")
set_source_files_properties(library.cpp PROPERTIES COMPILE_DEFINITIONS FRAMEJET_RUNTIME_DIR="${FRAMEJET_RUNTIME_DIR}")
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS FRAMEJET_VERSION="${PROJECT_VERSION}")
