find_package(PkgConfig REQUIRED)
# The versions are those of FFmpeg 4.4. Global, because the tests make their clips with it.
pkg_check_modules(FFMPEG REQUIRED IMPORTED_TARGET GLOBAL
                  libavformat>=58.76 libavcodec>=58.134 libavutil>=56.70 libswscale>=5.9)

framejet_module(media USES cuda LINKS PkgConfig::FFMPEG)

set_source_files_properties(render.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math"
                                                  SKIP_UNITY_BUILD_INCLUSION ON)
