framejet_module(kernels USES cuda ir)

# fmt 8 refuses its ranges.h after a use of its core.h.
set_source_files_properties(codegen/writer.cpp pointwise/lazy_head_rows.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
