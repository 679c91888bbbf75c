add_library(framejet_test_clips STATIC ../support/clips.cpp)
target_include_directories(framejet_test_clips PUBLIC ..)
target_link_libraries(framejet_test_clips PUBLIC framejet_media PRIVATE PkgConfig::FRAMEJET_FFMPEG)

framejet_tests(media LINKS framejet_test_clips PkgConfig::FRAMEJET_FFMPEG)
