add_executable(count_objects count_objects.cpp)
target_link_libraries(count_objects PRIVATE framejet::framejet)
