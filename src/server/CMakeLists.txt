framejet_module(server USES config power
                LINKS nlohmann_json::nlohmann_json PkgConfig::FRAMEJET_FFMPEG PkgConfig::FRAMEJET_MHD)

# The live view, as one page in a header. Configuring writes it, since the lint builds nothing.
foreach(file index.html style.css dom.js editor.js wall.js view.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
  file(READ page/${file} ${file})
endforeach()
string(CONFIGURE "${index.html}" PAGE @ONLY)
file(CONFIGURE OUTPUT live_view_text.hpp @ONLY CONTENT
     "inline constexpr char kLiveViewText[] = R\"page(@PAGE@)page\";\n")
target_include_directories(framejet_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# It is not hot, and optimising nlohmann's templates doubles its build time.
set_source_files_properties(status_json.cpp PROPERTIES COMPILE_OPTIONS -O0)
