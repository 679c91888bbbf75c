framejet_module(model USES graph)
