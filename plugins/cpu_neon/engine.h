// Runs planned graphs on the processor.
#pragma once

#include "plugins/cpu_neon/micro/kernels.h"
#include "plugins/graph/runtime/engine.h"

namespace sightd::cpu {

std::unique_ptr<graph::Engine> create_engine(const Kernels& kernels, int threads);

}  // namespace sightd::cpu
