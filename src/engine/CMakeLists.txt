framejet_module(engine USES model plan kernels)
