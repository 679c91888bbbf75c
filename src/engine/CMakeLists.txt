set(uses graph model cuda)
foreach(module passes kernels)
  if(TARGET framejet_${module})
    list(APPEND uses ${module})
  endif()
endforeach()

framejet_module(engine USES ${uses})
