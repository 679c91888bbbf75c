find_package(PkgConfig REQUIRED)
pkg_check_modules(FONTS REQUIRED IMPORTED_TARGET freetype2 harfbuzz fribidi fontconfig)

framejet_module(vision USES cuda LINKS PkgConfig::FONTS)
