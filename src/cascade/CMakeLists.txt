framejet_module(cascade USES inference media tracking)
