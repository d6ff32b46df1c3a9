// Runs a model on the engine and compares the results with the plain operators'.
#pragma once

#include <gtest/gtest.h>

#include "plugins/api/backend.h"
#include "plugins/cpu_neon/micro/kernels.h"
#include "tests/plugins/graph/model_builder.h"

namespace sightd::test {

// One choice of kernels.
struct Path {
  std::string name() const { return std::string(kernels->isa) + (half != nullptr ? "_fp16" : ""); }

  // As a share of an output's largest magnitude, or of 1.
  double tolerance() const { return half != nullptr ? 0.02 : 1e-4; }

  const cpu::Kernels* kernels = nullptr;
  const cpu::HalfKernels* half = nullptr;
};

// All that this processor can run, with its fastest float32 first.
std::vector<Path> paths();

std::unique_ptr<Model> load(const ModelBuilder& model, int threads, const Path& path = paths()[0]);

testing::AssertionResult runs_rightly(Session& session, const Model& loaded,
                                      const ModelBuilder& model, const Path& path = paths()[0]);

// On every path: with a guard page before each tensor, with one after, and on a real team.
testing::AssertionResult matches_plain_operators(const ModelBuilder& model);

}  // namespace sightd::test
