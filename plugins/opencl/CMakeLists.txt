# Only the headers: the library is looked for at run time.
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)

sightd_embed(prelude.cpp FUNCTION sightd::opencl::embedded HEADER plugins/opencl/prelude.h
             FILES prelude.cl)

sightd_library(sightd_opencl
  SOURCES api.cpp device.cpp discovery.cpp queue.cpp ${CMAKE_CURRENT_BINARY_DIR}/prelude.cpp
  PUBLIC sightd_gpu
  PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(sightd_opencl SYSTEM PUBLIC ${OPENCL_INCLUDE_DIR})

sightd_plugin(opencl SOURCES backend.cpp LINK sightd_opencl sightd_export)
