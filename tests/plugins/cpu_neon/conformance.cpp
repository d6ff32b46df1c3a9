#include "tests/plugins/cpu_neon/conformance.h"

#include <cmath>

#include "plugins/cpu_neon/engine.h"
#include "plugins/cpu_neon/processor.h"
#include "plugins/graph/runtime/onnx_model.h"
#include "tests/plugins/cpu_neon/guarded_engine.h"

namespace sightd::test {
namespace {

testing::AssertionResult are_close(std::span<const TensorView> actual,
                                   std::span<const TensorView> expected, double tolerance) {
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
      if (!(std::fabs(found - wanted) <= tolerance * magnitude) || std::isinf(magnitude)) {
        return testing::AssertionFailure()
               << "output " << k << " (" << to_string(expected[k]) << ") has " << found << " at "
               << i << ", not " << wanted;
      }
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace

std::vector<Path> paths() {
  std::vector<Path> all;
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    all.push_back({kernels});
  }
  if (cpu::half_kernels() != nullptr) {
    all.push_back({all[0].kernels, cpu::half_kernels()});
  }
  return all;
}

std::unique_ptr<Model> load(const ModelBuilder& model, int threads, const Path& path) {
  return load_onnx_model(graph::import_onnx(model.bytes()),
                         cpu::create_engine(*path.kernels, threads, path.half));
}

testing::AssertionResult runs_rightly(Session& session, const Model& loaded,
                                      const ModelBuilder& model, const Path& path) {
  return are_close(OwnedOutputs(loaded.info()).run(session, model.inputs()), model.expected(),
                   path.tolerance());
}

testing::AssertionResult matches_plain_operators(const ModelBuilder& model) {
  using Edge = GuardedBuffer::Edge;
  const graph::OnnxModel source = graph::import_onnx(model.bytes());
  for (const Path& path : paths()) {
    std::array engines{create_guarded_engine(*path.kernels, path.half, 1, Edge::kFront),
                       create_guarded_engine(*path.kernels, path.half, 2, Edge::kBack),
                       cpu::create_engine(*path.kernels, 3, path.half)};
    for (size_t i = 0; i < engines.size(); ++i) {
      const auto loaded = load_onnx_model(source, std::move(engines[i]));
      auto result = runs_rightly(*loaded->create_session({}), *loaded, model, path);
      if (!result) {
        return result << ", on " << path.name() << " with " << i + 1 << " threads";
      }
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace sightd::test
