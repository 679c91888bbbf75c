file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(framejet ${sources})
framejet_unity_build(framejet)
add_executable(framejet::command ALIAS framejet)
set_target_properties(framejet PROPERTIES EXPORT_NAME command)
target_link_libraries(framejet PRIVATE framejet::framejet CLI11::CLI11)
# Nothing here is hot, and optimising CLI11 would triple this folder's build time.
target_compile_options(framejet PRIVATE -O0)

# The completion scripts, in a header. Configuring writes it, since the lint builds nothing.
set(SCRIPTS "")
foreach(shell bash zsh fish)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS shells/framejet.${shell})
  file(READ shells/framejet.${shell} script)
  string(APPEND SCRIPTS "    {\"${shell}\", R\"script(${script})script\"},\n")
endforeach()
file(CONFIGURE OUTPUT shell_scripts.hpp @ONLY CONTENT
     "inline constexpr const char* kShellScripts[][2] = {\n@SCRIPTS@};\n")
target_include_directories(framejet PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
