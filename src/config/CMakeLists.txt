framejet_module(config USES sinks LINKS nlohmann_json::nlohmann_json yaml-cpp)
