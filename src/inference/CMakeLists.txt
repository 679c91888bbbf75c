framejet_module(inference USES engine preprocess)
