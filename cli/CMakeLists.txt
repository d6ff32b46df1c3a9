find_package(CLI11 REQUIRED)

sightd_library(sightd_cli
  SOURCES bench.cpp checking/comparison.cpp checking/data_sets.cpp checking/sample_inputs.cpp command_line.cpp
          commands.cpp engine_flags.cpp verify.cpp
  PUBLIC sightd_host
  PRIVATE sightd_catalogue sightd_graph CLI11::CLI11)
# It runs once, and takes far longer to optimise than to run.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

sightd_program(sightd FOLDER bin SOURCES main.cpp LINK sightd_cli)
add_dependencies(sightd cpu_neon_plugin)

if(SIGHTD_ENGINE_ONLY)
  target_compile_definitions(sightd_cli PRIVATE SIGHTD_ENGINE_ONLY)
else()
  target_sources(sightd_cli PRIVATE check.cpp infer.cpp inspect.cpp inspecting/graph_facts.cpp
                                    inspecting/report.cpp pull.cpp run.cpp)
  target_link_libraries(sightd_cli PRIVATE sightd_daemon)
  add_dependencies(sightd sightd-worker)
endif()
