framejet_module(kernels USES cuda ir)
