sightd_library(sightd_opencl_targets SOURCES targets.cpp PUBLIC sightd_conformance sightd_opencl)

sightd_test(opencl_test SOURCES tuner_test.cpp variants_test.cpp
            LINK sightd_conformance_suite sightd_opencl_targets)
