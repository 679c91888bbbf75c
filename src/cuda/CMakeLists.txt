framejet_module(cuda USES core)
