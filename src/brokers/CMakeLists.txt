framejet_module(brokers USES media LINKS PkgConfig::FRAMEJET_FFMPEG PkgConfig::FRAMEJET_MOSQUITTO
                                         PkgConfig::FRAMEJET_RDKAFKA)
