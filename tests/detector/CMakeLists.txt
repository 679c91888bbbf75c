# The detectors are part of the pipeline's library.
add_library(framejet_detector INTERFACE)
target_link_libraries(framejet_detector INTERFACE framejet_pipeline)
framejet_tests(detector)
