file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(framejet ${sources})
add_executable(framejet::command ALIAS framejet)
set_target_properties(framejet PROPERTIES EXPORT_NAME command)
target_link_libraries(framejet PRIVATE framejet::framejet CLI11::CLI11)
# Nothing here is hot, and optimising CLI11 would triple this folder's build time.
target_compile_options(framejet PRIVATE -O0)
