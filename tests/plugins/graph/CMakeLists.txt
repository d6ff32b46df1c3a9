sightd_library(sightd_model_builder SOURCES model_builder.cpp planning.cpp PUBLIC sightd_graph)

sightd_test(graph_test SOURCES import_test.cpp passes_test.cpp LINK sightd_model_builder)
