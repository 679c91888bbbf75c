framejet_module(core LINKS spdlog::spdlog PkgConfig::FRAMEJET_XXHASH ${CMAKE_DL_LIBS})
target_link_libraries(framejet_core PUBLIC fmt::fmt Threads::Threads)

set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS FRAMEJET_VERSION="${PROJECT_VERSION}")
