find_package(OpenMP REQUIRED COMPONENTS CXX)

sightd_library(sightd_cpu_conformance
  SOURCES conformance.cpp
  PUBLIC sightd_cpu sightd_model_builder sightd_test_support)

sightd_test(cpu_kernels_test SOURCES kernels_test.cpp quantised_test.cpp random_graphs_test.cpp
            LINK sightd_cpu_conformance)

# A program of its own, because it replaces operator new.
sightd_test(cpu_session_test SOURCES session_test.cpp
            LINK sightd_cpu_conformance OpenMP::OpenMP_CXX)
