// Every variant of every kernel, with partial blocks on every side. Each operand is a buffer of its
// own exact size, so under Oclgrind (scripts/test-oclgrind) this also shows any stray access.
#include <cstdlib>
#include <set>

#include "plugins/graph/ir/summary.h"
#include "tests/plugins/graph/planning.h"
#include "tests/plugins/opencl/targets.h"
#include "tests/support/folders.h"

namespace sightd::test {
namespace {

ModelBuilder convolutions() {
  ModelBuilder m;
  const AttributeList window{
      {"pads", Ints{2, 1, 0, 3}}, {"strides", Ints{2, 1}}, {"dilations", Ints{1, 2}}};
  m.image_output(finish(m, m.conv(m.image(1, 135, 1, 7), 9), 2));
  m.image_output(finish(m, m.conv(m.image(1, 3, 7, 10), 2), 4));
  m.image_output(finish(m, m.conv(m.image(2, 6, 3, 3), 13, {3, 2}, window), 4));
  m.image_output(m.conv(m.input({2, 6, 3, 4}), 6, {2, 2}, {{"group", 2}}));
  m.image_output(m.conv(m.image(1, 10, 2, 3), 10, {2, 2}, {{"group", 2}, {"pads", Ints(4, 1)}}));
  return m;
}

ModelBuilder depthwise_convolutions() {
  ModelBuilder m;
  for (const int64_t kernel : {3, 5, 7}) {
    for (const int64_t stride : {1, 2}) {
      const int64_t channels = 4 + kernel / 2;
      m.image_output(m.conv(
          m.image(1, channels, 2, 9), channels, {kernel, kernel},
          {{"group", channels}, {"strides", Ints(2, stride)}, {"pads", Ints(4, kernel / 2)}}));
    }
  }
  return m;
}

ModelBuilder other_layers() {
  ModelBuilder m;
  const Var x = m.conv(m.image(2, 1, 3, 5), 7);
  Var zipped = m.add("Concat", {x, m.add("Gelu", {x})}, {{"axis", 1}});
  zipped = m.add("Reshape", {zipped, m.integers({2, 2, 7, 3, 5})});
  zipped = m.add("Transpose", {zipped}, {{"perm", Ints{0, 2, 1, 3, 4}}});
  const AttributeList window{{"kernel_shape", Ints{2, 3}}, {"pads", Ints{1, 2, 1, 1}}};
  for (const Var y :
       {m.add("MaxPool", {x}, window), m.add("AveragePool", {x}, window),
        m.add("Resize", {x, kNoValue, kNoValue, m.integers({2, 7, 4, 3})}, {{"mode", "linear"}}),
        m.add("Mul", {x, m.weights({5})}), m.add("Transpose", {x}),
        m.add("Reshape", {zipped, m.integers({2, 14, 3, 5})})}) {
    m.image_output(m.conv(y, 1));
  }
  const Var rows = m.input({3, 37, 6});
  m.output(m.add("ReduceMean", {rows, m.integers({1})}));
  m.output(m.add("ReduceMax", {rows, m.integers({2})}));
  m.output(m.add("Softmax", {m.add("MatMul", {rows, m.input({6, 5})})}));
  m.output(m.add("LayerNormalization", {rows, m.weights({6}), m.weights({6})}));
  for (const DType dtype : {DType::kUint8, DType::kInt8, DType::kInt64}) {
    const Var integers = m.input(Tensor(TensorType{dtype, {3, 5}}));
    m.output(m.add("Transpose", {integers}));
    m.output(m.add("Cast", {integers}, {{"to", 1}}));
  }
  return m;
}

// Calls visit(the node alone) for each that has a kernel.
template <typename Visit>
void for_each_layer(const ModelBuilder& m, bool half, Visit visit) {
  graph::Graph body = optimise(cut(m).body);
  if (half) {
    narrow_to_float16(body);
  }
  const graph::MemoryPlan plan = plan_memory(body);
  for (const graph::Node& node : plan.graph.nodes) {
    if (gpu::has_kernel(plan, node)) {
      visit(isolate(plan, node));
    }
  }
}

// Returns how many variants there were.
size_t check_every_candidate(const ModelBuilder& m, bool half) {
  const auto queue = shared_library().device().create_queue();
  std::set<std::string> variants;
  for_each_layer(m, half, [&](const graph::MemoryPlan& alone) {
    gpu::Trial trial(shared_library(), *queue, alone);
    for (const gpu::Candidate& candidate : trial.recipe().candidates) {
      if (!candidate.tables_are_images || std::getenv("SIGHTD_TEST_NO_IMAGES") == nullptr) {
        EXPECT_NO_THROW(trial.check(candidate))
            << candidate.name() << " for " << summarise(alone.graph, alone.graph.nodes[0]);
      }
      variants.insert(candidate.variant.name());
    }
  });
  return variants.size();
}

class Variants : public testing::TestWithParam<bool> {};

TEST_P(Variants, OfConvolutionGiveTheCpusResults) {
  EXPECT_GE(check_every_candidate(convolutions(), GetParam()), 14U);
}

TEST_P(Variants, OfDepthwiseConvolutionGiveTheCpusResults) {
  EXPECT_GE(check_every_candidate(depthwise_convolutions(), GetParam()), 13U);
}

TEST_P(Variants, OfTheOtherKernelsGiveTheCpusResults) {
  EXPECT_GE(check_every_candidate(other_layers(), GetParam()), 20U);
}

INSTANTIATE_TEST_SUITE_P(Precisions, Variants, testing::Bool(),
                         [](const auto& half) { return half.param ? "fp16" : "fp32"; });

// Debian's PoCL has no cl_khr_fp16, so there these can't run.
TEST(HalfArithmetic, CompilesAsOpenCl12) {
  gpu::DeviceInfo device = shared_library().device().info();
  device.has_half_arithmetic = true;
  std::set<std::string> sources;
  for (const ModelBuilder& m : {convolutions(), depthwise_convolutions()}) {
    for_each_layer(m, true, [&](const graph::MemoryPlan& alone) {
      for (const auto& candidate :
           gpu::recipe_for(alone, alone.graph.nodes[0], device).candidates) {
        sources.insert(source_of(candidate.variant, device));
      }
    });
  }
  const TemporaryFolder folder;
  std::string command = "clang -target spir -cl-std=CL1.2 -fsyntax-only -Wall -Werror";
  int with_half = 0;
  for (const std::string& source : sources) {
    if (source.find("#define HALF_ARITHMETIC") != std::string::npos) {
      command += " " + folder.write(std::to_string(++with_half) + ".cl", source);
    }
  }
  EXPECT_GE(with_half, 27);
  EXPECT_EQ(std::system(command.c_str()), 0);
}

}  // namespace
}  // namespace sightd::test
