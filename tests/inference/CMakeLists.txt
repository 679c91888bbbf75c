framejet_tests(inference LINKS framejet_media nlohmann_json::nlohmann_json)
