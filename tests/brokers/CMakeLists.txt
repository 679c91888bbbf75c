add_library(framejet_test_mosquitto STATIC ../support/mosquitto.cpp)
target_link_libraries(framejet_test_mosquitto PUBLIC framejet_test_support)

framejet_tests(brokers LINKS framejet_test_clips framejet_test_mosquitto PkgConfig::FRAMEJET_RDKAFKA)
