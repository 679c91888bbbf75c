framejet_module(inference USES engine vision)
