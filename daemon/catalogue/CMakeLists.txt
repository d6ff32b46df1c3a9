# A library of its own, because the engine-only commands take catalogue names too.
sightd_library(sightd_catalogue SOURCES catalogue.cpp PUBLIC sightd_base)
