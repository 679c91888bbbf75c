framejet_module(cascade USES inference media analytics)
