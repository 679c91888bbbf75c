framejet_module(config USES sinks LINKS yaml-cpp)
