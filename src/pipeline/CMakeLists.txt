framejet_module(pipeline USES server LINKS nlohmann_json::nlohmann_json PkgConfig::FRAMEJET_FFMPEG)
