# The .deb. `make deb` builds it.

# Whoever publishes the package maintains it, and says so in the variables of Debian's own tools.
set(maintainer "The framejet project")
if(DEFINED ENV{DEBFULLNAME})
  set(maintainer "$ENV{DEBFULLNAME}")
endif()
if(DEFINED ENV{DEBEMAIL})
  string(APPEND maintainer " <$ENV{DEBEMAIL}>")
endif()

set(generated ${PROJECT_BINARY_DIR}/debian)
string(TIMESTAMP today "%a, %d %b %Y 00:00:00 +0000" UTC)
file(CONFIGURE OUTPUT ${generated}/changelog @ONLY CONTENT
"framejet (@PROJECT_VERSION@) unstable; urgency=medium

  * Version @PROJECT_VERSION@. The repository's commits hold its history.

 -- @maintainer@  @today@
")
get_target_property(abi framejet_api SOVERSION)
file(CONFIGURE OUTPUT ${generated}/shlibs @ONLY CONTENT
     "libframejet @abi@ framejet (>= @PROJECT_VERSION@)\n")

set(only_in_deb COMPONENT framejet_debian EXCLUDE_FROM_ALL)
install(CODE "execute_process(COMMAND gzip -9nfk \"${generated}/changelog\" COMMAND_ERROR_IS_FATAL ANY)"
        ${only_in_deb})
install(FILES ${CMAKE_CURRENT_LIST_DIR}/copyright ${generated}/changelog.gz
        DESTINATION ${doc_folder} ${only_in_deb})
# Debian's zsh reads site-functions only below /usr/local.
install(FILES src/cli/shells/framejet.zsh RENAME _framejet
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions ${only_in_deb})

foreach(component runtime openvino development data system debian)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} framejet framejet_${component} /)
endforeach()
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT ${maintainer})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "real-time video analytics with ONNX models")
set(CPACK_PACKAGE_DESCRIPTION "framejet turns cameras and video files into detections, tracks, text and
events, on NVIDIA GPUs or on the CPU. This package has the command, and the
C++ library with its headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION video)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For hf:// models, for labels on pictures, and for our headers.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, fonts-dejavu-core, libfmt-dev")
# Debian and Ubuntu package the decoders of a newer libheif apart from it.
if(FRAMEJET_IMAGES_libheif_VERSION VERSION_GREATER_EQUAL 1.16)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libheif-plugin-dav1d, libheif-plugin-libde265")
endif()
# It is loaded only for V4L2 devices.
string(REGEX MATCH "^[0-9]+" ffmpeg_abi "${FRAMEJET_FFMPEG_libavformat_VERSION}")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libavdevice${ffmpeg_abi})
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/triggers ${generated}/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
