framejet_module(tracking USES core)
