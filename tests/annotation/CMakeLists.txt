# Annotation spans three modules, so it has no library of its own for framejet_tests to link.
add_library(framejet_annotation INTERFACE)
target_link_libraries(framejet_annotation INTERFACE framejet_pipeline)

framejet_tests(annotation LINKS framejet_test_clips PkgConfig::FFMPEG)
