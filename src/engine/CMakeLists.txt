framejet_module(engine USES model passes kernels)
