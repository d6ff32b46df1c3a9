sightd_library(sightd_test_support
  SOURCES errors.cpp folders.cpp guarded_buffer.cpp
  PUBLIC sightd_base GTest::gtest)
set_source_files_properties(folders.cpp PROPERTIES COMPILE_DEFINITIONS
  "SIGHTD_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";SIGHTD_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")
