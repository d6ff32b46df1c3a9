sightd_library(sightd_cpu_conformance
  SOURCES allocations.cpp conformance.cpp guarded_engine.cpp
  PUBLIC sightd_cpu sightd_model_builder sightd_test_support)

sightd_test(cpu_kernels_test
  SOURCES kernels_test.cpp quantised_test.cpp random_graphs_test.cpp session_test.cpp
  LINK sightd_cpu_conformance)
