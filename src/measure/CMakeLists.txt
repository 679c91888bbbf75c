framejet_module(measure USES pipeline)
