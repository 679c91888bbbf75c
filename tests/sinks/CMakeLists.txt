framejet_tests(sinks LINKS framejet_config framejet_test_clips PkgConfig::FRAMEJET_FFMPEG
                           PkgConfig::FRAMEJET_RDKAFKA)
