sightd_plugin(faulty TEST_ONLY SOURCES faulty_plugin.cpp LINK sightd_export)
sightd_plugin(wrong_abi TEST_ONLY SOURCES wrong_abi_plugin.cpp LINK sightd_api)
