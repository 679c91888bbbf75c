framejet_module(passes USES quant)
