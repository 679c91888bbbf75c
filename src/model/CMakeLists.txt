find_package(CURL REQUIRED)
find_package(nlohmann_json REQUIRED)

framejet_module(model USES graph LINKS CURL::libcurl nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
