framejet_module(cascade USES tasks media analytics)
