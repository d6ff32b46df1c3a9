sightd_library(sightd_host
  SOURCES loader.cpp plugin_backend.cpp
  PUBLIC sightd_api
  PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(loader.cpp PROPERTIES
                            COMPILE_DEFINITIONS SIGHTD_PRIVATE_DIR="${SIGHTD_PRIVATE_DIR}")
