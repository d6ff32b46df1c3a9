configure_file(sightd.service.in sightd.service @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sightd.service DESTINATION lib/systemd/system)
