find_package(PkgConfig REQUIRED)
pkg_check_modules(FONTS REQUIRED IMPORTED_TARGET freetype2 harfbuzz fribidi fontconfig)

framejet_module(vision USES cuda LINKS PkgConfig::FONTS)

# Clamping floats vectorises only if comparisons need not trap.
set_source_files_properties(cpu_sampler.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math"
                                                       SKIP_UNITY_BUILD_INCLUSION ON)
