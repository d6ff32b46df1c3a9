sightd_test(daemon_test SOURCES payloads_test.cpp send_queue_test.cpp LINK sightd_daemon)
