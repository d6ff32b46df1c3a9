find_package(OpenMP REQUIRED COMPONENTS CXX)

sightd_test(cpu_safety_test SOURCES cpu_safety_test.cpp
            LINK sightd_cpu_paths OpenMP::OpenMP_CXX)
