# find_package(framejet) gives the library framejet::framejet and the program framejet::command.

include(CMakeFindDependencyMacro)
find_dependency(fmt)

include(${CMAKE_CURRENT_LIST_DIR}/framejet-targets.cmake)
