foreach(example count_objects resnet50)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE framejet::framejet)
endforeach()
