// Runs a model on the engine and compares the results with the plain operators'.
#pragma once

#include <gtest/gtest.h>

#include "plugins/api/backend.h"
#include "plugins/cpu_neon/micro/kernels.h"
#include "tests/plugins/graph/model_builder.h"

namespace sightd::test {

// On the fastest instruction set, unless one is given.
std::unique_ptr<Model> load(const ModelBuilder& model, int threads,
                            const cpu::Kernels* kernels = nullptr);

// Within 1e-4 of each output's largest magnitude, or of 1.
testing::AssertionResult are_close(std::span<const TensorView> actual,
                                   std::span<const TensorView> expected);

// On every instruction set: on one thread with a guard page before each input and output, and on
// three with one after.
testing::AssertionResult matches_plain_operators(const ModelBuilder& model);

}  // namespace sightd::test
