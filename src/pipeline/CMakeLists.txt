framejet_module(pipeline USES brokers cascade LINKS nlohmann_json::nlohmann_json yaml-cpp
                                                    PkgConfig::FRAMEJET_FFMPEG)
