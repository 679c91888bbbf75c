framejet_module(tracking USES base)
