# NVTX is a header-only library, which distributions ship only with the whole CUDA toolkit.

# A build without OpenVINO needs no network, so by default it does not fetch this either.
option(FRAMEJET_NVTX "Fetch NVTX's header, to show ranges in profilers" ${FRAMEJET_OPENVINO})
if(FRAMEJET_NVTX)
  execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/fetch-nvtx ${downloads}/include
                  RESULT_VARIABLE has_failed)
  if(has_failed)
    message(WARNING "framejet cannot fetch NVTX's header, so profilers will show no ranges. "
                    "-DFRAMEJET_NVTX=OFF does not try.")
  else()
    target_include_directories(framejet_base SYSTEM PRIVATE ${downloads}/include)
    target_compile_definitions(framejet_base PRIVATE FRAMEJET_NVTX)
  endif()
endif()
