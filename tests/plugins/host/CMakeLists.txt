sightd_plugin(faulty TEST_ONLY SOURCES faulty_plugin.cpp LINK sightd_export)
sightd_plugin(wrong_abi TEST_ONLY SOURCES wrong_abi_plugin.cpp LINK sightd_api)

sightd_test(host_test SOURCES loader_test.cpp LINK sightd_host NEEDS faulty_plugin wrong_abi_plugin)

if(NOT SIGHTD_ENGINE_ONLY)
  target_sources(host_test PRIVATE worker_test.cpp)
  target_link_libraries(host_test PRIVATE sightd_supervisor)
  add_dependencies(host_test sightd-worker)
endif()
