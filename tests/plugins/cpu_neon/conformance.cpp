#include "tests/plugins/cpu_neon/conformance.h"

#include <cmath>
#include <cstring>
#include <list>

#include "plugins/cpu_neon/engine.h"
#include "plugins/cpu_neon/processor.h"
#include "plugins/graph/runtime/onnx_model.h"
#include "tests/support/guarded_buffer.h"

namespace sightd::test {
namespace {

testing::AssertionResult run_guarded(const ModelBuilder& builder, Model& model,
                                     GuardedBuffer::Edge edge) {
  std::list<GuardedBuffer> memory;
  std::vector<TensorView> inputs = builder.inputs();
  for (TensorView& input : inputs) {
    std::byte* copy = memory.emplace_back(input.bytes(), edge).bytes().data();
    input.data = std::memcpy(copy, input.data, input.bytes());
  }
  const std::vector<TensorView> expected = builder.expected();
  std::vector<OutputBuffer> outputs;
  for (const TensorView& output : expected) {
    outputs.push_back({memory.emplace_back(output.bytes(), edge).bytes()});
    std::memset(outputs.back().memory.data(), 0xff, output.bytes());  // NaN, if left unwritten.
  }
  if (!model.create_session({})->run(inputs, outputs)) {
    return testing::AssertionFailure() << "the outputs are larger than expected";
  }
  std::vector<TensorView> actual(outputs.size());
  std::transform(outputs.begin(), outputs.end(), actual.begin(), std::mem_fn(&OutputBuffer::view));
  return are_close(actual, expected);
}

}  // namespace

std::unique_ptr<Model> load(const ModelBuilder& model, int threads, const cpu::Kernels* kernels) {
  const cpu::Kernels& chosen = kernels != nullptr ? *kernels : *cpu::supported_kernels().front();
  return load_onnx_model(graph::import_onnx(model.bytes()), cpu::create_engine(chosen, threads));
}

testing::AssertionResult are_close(std::span<const TensorView> actual,
                                   std::span<const TensorView> expected) {
  for (size_t k = 0; k < expected.size(); ++k) {
    if (!(TensorType(actual[k]) == expected[k])) {
      return testing::AssertionFailure() << "output " << k << " is " << to_string(actual[k])
                                         << ", not " << to_string(expected[k]);
    }
    const int64_t count = expected[k].shape.elements();
    double magnitude = 1;
    for (int64_t i = 0; i < count; ++i) {
      magnitude = std::max(magnitude, std::fabs(expected[k].value_at(i)));
    }
    for (int64_t i = 0; i < count; ++i) {
      const double found = actual[k].value_at(i);
      const double wanted = expected[k].value_at(i);
      if (!(std::fabs(found - wanted) <= 1e-4 * magnitude) || std::isinf(magnitude)) {
        return testing::AssertionFailure()
               << "output " << k << " (" << to_string(expected[k]) << ") has " << found << " at "
               << i << ", not " << wanted;
      }
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult matches_plain_operators(const ModelBuilder& model) {
  using Edge = GuardedBuffer::Edge;
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    for (const auto& [threads, edge] : {std::pair{1, Edge::kFront}, std::pair{3, Edge::kBack}}) {
      testing::AssertionResult result = run_guarded(model, *load(model, threads, kernels), edge);
      if (!result) {
        return result << ", on " << kernels->isa << " with " << threads << " threads";
      }
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace sightd::test
