framejet_module(quant USES ir)
