sightd_test(gpu_store_test SOURCES store_test.cpp LINK sightd_gpu)
