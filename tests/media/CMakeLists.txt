framejet_tests(media LINKS framejet_test_clips PkgConfig::FRAMEJET_FFMPEG)
