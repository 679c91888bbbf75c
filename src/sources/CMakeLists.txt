framejet_module(sources USES cascade)
