framejet_module(cuda USES base)
