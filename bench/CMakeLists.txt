add_executable(decode_alone decode_alone.cpp)
target_link_libraries(decode_alone PRIVATE PkgConfig::FRAMEJET_FFMPEG fmt::fmt)
