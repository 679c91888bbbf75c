framejet_module(inference USES engine tasks)
