pkg_check_modules(FFMPEG REQUIRED IMPORTED_TARGET
                  libavformat>=58.76 libavcodec libswscale libavutil)

sightd_library(sightd_pipeline
  SOURCES frame.cpp
  PUBLIC sightd_api
  PRIVATE PkgConfig::FFMPEG)
