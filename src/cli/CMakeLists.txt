find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(framejet ${sources})
target_link_libraries(framejet PRIVATE framejet::framejet CLI11::CLI11)
# Nothing here is hot, and optimising CLI11 would triple this folder's build time.
target_compile_options(framejet PRIVATE -O0)
