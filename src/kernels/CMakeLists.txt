framejet_module(kernels USES cuda graph)
