cmake_minimum_required(VERSION 3.22)
project(sightd VERSION 0.1.0 LANGUAGES C CXX)

option(SIGHTD_ENGINE_ONLY "Build only the plugins, their tests, `verify` and `bench`" OFF)
option(SIGHTD_TESTS "Build the tests" OFF)
option(SIGHTD_WERROR "Treat warnings as errors" "$ENV{SIGHTD_WERROR}")
set(SIGHTD_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/targets.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)

add_subdirectory(base)
add_subdirectory(plugins/api)
add_subdirectory(plugins/graph)
add_subdirectory(plugins/cpu_neon)

if(NOT SIGHTD_ENGINE_ONLY)
  add_subdirectory(pipeline)
  add_subdirectory(systemd)
endif()
add_subdirectory(plugins/host)
add_subdirectory(daemon)
add_subdirectory(cli)

if(SIGHTD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
