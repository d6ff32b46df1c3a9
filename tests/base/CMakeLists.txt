sightd_test(base_test SOURCES file_test.cpp tensor_test.cpp text_test.cpp LINK sightd_base)
