framejet_module(vision USES cuda LINKS PkgConfig::FRAMEJET_FONTS yaml-cpp)

# Clamping floats vectorises only if comparisons need not trap.
set_source_files_properties(cpu_sampler.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math"
                                                       SKIP_UNITY_BUILD_INCLUSION ON)
