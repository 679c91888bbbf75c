framejet_module(power USES cuda)
