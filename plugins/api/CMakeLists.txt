sightd_library(sightd_api SOURCES backend.cpp marshal.cpp PUBLIC sightd_base)
target_include_directories(sightd_api PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
install(FILES sightd/plugin.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sightd)

# An object library, because nothing in a plugin refers to the entry point that this defines.
add_library(sightd_export OBJECT export.cpp)
target_link_libraries(sightd_export PUBLIC sightd_api)
