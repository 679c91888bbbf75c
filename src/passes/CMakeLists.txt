framejet_module(passes USES graph)
