framejet_module(analytics USES tracking)
