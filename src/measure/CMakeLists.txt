framejet_module(measure USES service LINKS nlohmann_json::nlohmann_json yaml-cpp)
