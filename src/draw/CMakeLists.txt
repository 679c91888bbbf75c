framejet_module(draw USES base LINKS PkgConfig::FRAMEJET_FONTS)
