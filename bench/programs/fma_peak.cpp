// Prints one core's float32 multiply-add peak as JSON: GFLOP/s for each vector unit that it has.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

namespace {

constexpr int kSteps = 200'000;
constexpr int kTrials = 200;

// Assembly, since a compiler may merge or drop sums that nobody reads. Each unit gets more
// independent sums than its latency times its pipes. Zeros keep denormals out.
#define SIGHTD_FOR_EACH(registers, instruction) ".irp r," registers "\n" instruction "\n.endr\n"

#if defined(__x86_64__)
#define SIGHTD_SUMS "2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define SIGHTD_LOOP(unit)                                                                      \
  int steps = kSteps;                                                                          \
  asm volatile("vzeroall\n.p2align 6\n1:\n" SIGHTD_FOR_EACH(                                   \
                   SIGHTD_SUMS, "vfmadd231ps %%" unit "0, %%" unit "1, %%" unit                \
                                "\\r") "dec %0\njnz 1b\nvzeroupper"                            \
               : "+r"(steps)                                                                   \
               :                                                                               \
               : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                 "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")
constexpr int kSums = 14;
void spin_avx2() { SIGHTD_LOOP("ymm"); }
void spin_avx512() { SIGHTD_LOOP("zmm"); }
#elif defined(__aarch64__)
#define SIGHTD_SUMS "2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
constexpr int kSums = 22;
void spin_neon() {
  int steps = kSteps;
  asm volatile(SIGHTD_FOR_EACH("0,1," SIGHTD_SUMS, "movi v\\r\\().4s, 0") "1:\n"  //
               SIGHTD_FOR_EACH(SIGHTD_SUMS, "fmla v\\r\\().4s, v0.4s, v1.4s")     //
               "subs %w0, %w0, 1\nbne 1b"
               : "+r"(steps)
               :
               : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18", "v19",
                 "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30",
                 "v31");
}
#elif defined(__ARM_NEON)
#define SIGHTD_SUMS "2,3,8,9,10,11,12,13,14,15"
constexpr int kSums = 10;
void spin_neon() {
  int steps = kSteps;
  asm volatile(SIGHTD_FOR_EACH("0,1," SIGHTD_SUMS, "vmov.i32 q\\r, #0") "1:\n"  //
               SIGHTD_FOR_EACH(SIGHTD_SUMS, "vmla.f32 q\\r, q0, q1")            //
               "subs %0, %0, #1\nbne 1b"
               : "+r"(steps)
               :
               : "cc", "q0", "q1", "q2", "q3", "q8", "q9", "q10", "q11", "q12", "q13", "q14",
                 "q15");
}
#endif

// The best of many short trials, some of which will have had the core to themselves.
[[maybe_unused]] std::string measure(const char* name, int lanes_in_a_step, void (*spin)()) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double, std::nano> best = std::chrono::hours(1);
  for (int trial = 0; trial < kTrials; ++trial) {
    const Clock::time_point start = Clock::now();
    spin();
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  return fmt::format("\"{}\": {:.1f}", name, 2.0 * lanes_in_a_step * kSteps / best.count());
}

}  // namespace

int main() {
  std::vector<std::string> peaks;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    peaks.push_back(measure("avx2", 8 * kSums, spin_avx2));
  }
  if (__builtin_cpu_supports("avx512f")) {
    peaks.push_back(measure("avx512", 16 * kSums, spin_avx512));
  }
#elif defined(__ARM_NEON)
  peaks.push_back(measure("neon", 4 * kSums, spin_neon));
#endif
  fmt::print("{{{}}}\n", fmt::join(peaks, ", "));
}
