framejet_module(media USES cuda LINKS PkgConfig::FRAMEJET_FFMPEG PkgConfig::FRAMEJET_IMAGES)

set_source_files_properties(image/png_filters.cpp pixels/box_filter.cpp pixels/chroma.cpp pixels/render.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math"
             SKIP_UNITY_BUILD_INCLUSION ON)
if(FRAMEJET_STANDALONE)
  target_compile_definitions(framejet_media PRIVATE FRAMEJET_LINKS_AVDEVICE)
endif()
