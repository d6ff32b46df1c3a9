// The ways in which other engines' CPU kernels have crashed, on every instruction set. That no
// kernel touches a byte outside its tensors is tested with each kernel, under plugins/cpu_neon/.
#include <omp.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <barrier>
#include <filesystem>
#include <thread>

#include "base/file.h"
#include "plugins/cpu_neon/engine.h"
#include "plugins/cpu_neon/half_model.h"
#include "plugins/cpu_neon/processor.h"
#include "plugins/graph/runtime/onnx_model.h"
#include "tests/plugins/cpu_neon/allocations.h"
#include "tests/plugins/cpu_neon/conformance.h"

namespace {

std::atomic<bool> affinity_calls_fail;

}  // namespace

// Takes the place of the C library's, as a system call filter would.
extern "C" int sched_getaffinity(pid_t pid, size_t size, cpu_set_t* set) noexcept {  // NOLINT
  CPU_ZERO_S(size, set);
  errno = EPERM;
  return affinity_calls_fail || ::syscall(SYS_sched_getaffinity, pid, size, set) < 0 ? -1 : 0;
}

namespace sightd::test {
namespace {

// Its weights are the same whatever the width, and its input is not.
ModelBuilder detector(int64_t width) {
  ModelBuilder m;
  const Var stem = m.weights({6, 3, 3, 3}, -0.3F, 0.3F);
  const Var depthwise = m.weights({6, 1, 3, 3}, -0.4F, 0.4F);
  const Var pointwise = m.weights({5, 6, 1, 1}, -0.5F, 0.5F);
  Var x = m.add("Conv", {m.input({1, 3, 5, width}, Shape{1, 3, 5, -1}), stem});
  x = m.add("Conv", {m.add("Relu", {x}), depthwise}, {{"group", 6}});
  m.output(m.add("Sigmoid", {m.add("Conv", {x, pointwise})}));
  return m;
}

std::string bytes_of(std::span<const TensorView> outputs) {
  return {outputs[0].as<char>(), outputs[0].bytes()};
}

int64_t resident_pages() {
  const std::string sizes = read_file("/proc/self/statm", 1000);
  return std::stoll(sizes.substr(sizes.find(' ')));
}

void confine_every_thread(const cpu_set_t& cores) {
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    ::sched_setaffinity(std::stoi(task.path().filename()), sizeof cores, &cores);
  }
}

class CpuSafety : public testing::TestWithParam<Path> {};

TEST_P(CpuSafety, TenThousandRunsGiveTheSameBitsInTheSameMemory) {
  const ModelBuilder m = detector(9);
  const auto model = load(m, 2, GetParam());
  const auto session = model->create_session({});
  const std::vector<TensorView> inputs = m.inputs();
  OwnedOutputs outputs(model->info());
  ASSERT_TRUE(runs_rightly(*session, *model, m, GetParam()));
  const std::string first = bytes_of(outputs.run(*session, inputs));
  const int64_t pages = resident_pages();
  const int64_t made = allocations.made;
  int differing = 0;
  for (int run = 0; run < 10'000; ++run) {
    differing += first.compare(0, first.size(), outputs.run(*session, inputs)[0].as<char>(),
                               first.size()) != 0;
  }
  EXPECT_EQ(allocations.made, made);
  EXPECT_EQ(differing, 0);
  EXPECT_LT(resident_pages() - pages, 256);  // The smallest leak would be 10,000 allocations.
}

TEST_P(CpuSafety, SessionsThatStartTogetherGiveTheSerialResultsThoughOneReloads) {
  for (const int count : {2, 5, 8}) {
    std::vector<ModelBuilder> cases;
    std::vector<std::string> serial;
    for (int i = 0; i < count; ++i) {
      const auto alone = load(cases.emplace_back(detector(40 + i / 2)), 1, GetParam());
      serial.push_back(
          bytes_of(OwnedOutputs(alone->info()).run(*alone->create_session({}), cases[i].inputs())));
    }
    const std::shared_ptr<Model> shared = load(cases[0], 2, GetParam());
    std::barrier start(count);
    std::vector<std::jthread> threads(count);
    for (int i = 0; i < count; ++i) {
      threads[i] = std::jthread([&, i, model = shared]() mutable {
        start.arrive_and_wait();
        std::unique_ptr<Session> session = model->create_session({});
        for (int run = 0; run < 20; ++run) {
          if (i == 0 && run == 10) {
            session.reset();
            model = load(cases[0], 2, GetParam());
            session = model->create_session({});
          }
          ASSERT_EQ(bytes_of(OwnedOutputs(model->info()).run(*session, cases[i].inputs())),
                    serial[i]);
        }
      });
    }
  }
}

TEST_P(CpuSafety, CoresMayVanishAndComeBackInTheMiddleOfARun) {
  const ModelBuilder m = detector(900);
  const auto model = load(m, 4, GetParam());
  const auto session = model->create_session({});
  cpu_set_t all;
  ASSERT_EQ(::sched_getaffinity(0, sizeof all, &all), 0);
  std::atomic<int> changes = 0;
  const std::jthread thief([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++changes) {
      cpu_set_t one{};
      CPU_SET(::sched_getcpu(), &one);
      confine_every_thread(one);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      confine_every_thread(all);
      std::this_thread::sleep_for(std::chrono::microseconds(300));
    }
  });
  while (changes < 50) {
    ASSERT_TRUE(runs_rightly(*session, *model, m, GetParam()));
  }
}

TEST_P(CpuSafety, FailingAffinityCallsLeaveAWorkingTeam) {
  affinity_calls_fail = true;
  EXPECT_EQ(cpu::default_threads(), 1);
  const ModelBuilder m = detector(900);
  const auto model = load(m, 3, GetParam());
  EXPECT_TRUE(runs_rightly(*model->create_session({}), *model, m, GetParam()));
  affinity_calls_fail = false;
}

TEST_P(CpuSafety, ATeamSmallerThanAskedForDoesAllTheWork) {
  const ModelBuilder m = detector(900);
  const auto model = load(m, 4, GetParam());
  const int levels = omp_get_max_active_levels();
  omp_set_max_active_levels(0);  // Every team is now one thread.
  EXPECT_TRUE(runs_rightly(*model->create_session({}), *model, m, GetParam()));
  omp_set_max_active_levels(levels);
}

TEST_P(CpuSafety, EachAllocationMayFailWithoutALeakOrABrokenSession) {
  const ModelBuilder m = detector(9);
  const std::string bytes = m.bytes();
  const std::vector<TensorView> inputs = m.inputs();
  const auto attempt = [&](int64_t failing) {
    std::unique_ptr<Model> model;
    std::unique_ptr<Session> session;
    allocations.failing = allocations.made + failing;
    try {
      model = load_onnx_model(graph::import_onnx(bytes),
                              create_engine(*GetParam().kernels, 2, GetParam().half));
      session = model->create_session({});
      OwnedOutputs(model->info()).run(*session, inputs);
    } catch (const std::bad_alloc&) {
    }
    const bool was_reached = allocations.made >= allocations.failing.exchange(-1);
    EXPECT_TRUE(!session || runs_rightly(*session, *model, m, GetParam())) << failing;
    return was_reached;
  };
  attempt(1'000'000);  // The tables of operators are made once, and stay.
  const int64_t live = allocations.live;
  int64_t failing = 1;
  for (; attempt(failing); ++failing) {
    ASSERT_EQ(allocations.live, live) << failing;
  }
  EXPECT_GT(failing, 100);
}

INSTANTIATE_TEST_SUITE_P(Paths, CpuSafety, testing::ValuesIn(paths()),
                         [](const auto& parameter) { return parameter.param.name(); });

TEST(HalfPrecision, AnOverflowThatASigmoidWouldHideMovesTheModelToFloat32) {
  if (cpu::half_kernels() == nullptr) {
    GTEST_SKIP() << "this processor has no fp16 arithmetic";
  }
  const auto model_for = [](float input) {
    ModelBuilder m;
    Var x = m.input(graph::tensor_of({1, 1, 1, 1}, std::array{input}));
    x = m.add("Conv", {x, m.constant(graph::tensor_of({1, 1, 1, 1}, std::array{1e3F}))});
    x = m.add("Conv", {x, m.constant(graph::tensor_of({1, 1, 1, 1}, std::array{1e-5F}))});
    m.output(m.add("Sigmoid", {x}));
    return m;
  };
  std::vector<std::string> reasons;
  const auto model = cpu::fall_back_on_overflow(load(model_for(0), 2, paths().back()),
                                                [&](const std::string& reason) {
                                                  reasons.push_back(reason);
                                                  return load(model_for(0), 2);
                                                });
  const auto session = model->create_session({});
  const auto other = model->create_session({});
  EXPECT_TRUE(runs_rightly(*other, *model, model_for(60), paths().back()));
  EXPECT_EQ(value_of(other->statistics(), "precision"), "fp16");
  EXPECT_TRUE(runs_rightly(*session, *model, model_for(70)));
  EXPECT_TRUE(runs_rightly(*other, *model, model_for(61)));
  EXPECT_EQ(value_of(other->statistics(), "precision"), "fp32");
  ASSERT_EQ(reasons.size(), 1U);
  EXPECT_TRUE(reasons[0].starts_with("fp16 overflowed in layer")) << reasons[0];
}

}  // namespace
}  // namespace sightd::test
