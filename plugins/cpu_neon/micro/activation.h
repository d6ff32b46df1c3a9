// Activations, applied to values while they are still in registers.
#pragma once

#include "plugins/cpu_neon/vector/vector.h"

namespace sightd::cpu::SIGHTD_ISA {

// Adding this to a float under 2^22 rounds it to an integer, which lands in the low bits.
constexpr float kRounder = 0x1.8p23F;

template <int N>
SIGHTD_INLINE Batch<N> clamp(const Batch<N>& x, float low, float high) {
  return lesser(high, greater(low, x));
}

// e^(kSign * x) as 2^n * e^r, for |r| <= ln(2) / 2, where a minimax polynomial is within 1e-7.
// It gives 0 below e^-87.7 and infinity above e^88.4.
template <int kSign = 1, int N>
SIGHTD_INLINE Batch<N> exponential(const Batch<N>& x) {
  constexpr float kLn2 = 0.693147181F;
  constexpr float kBiased = kRounder + 127;
  const Batch<N> held = kSign > 0 ? clamp(x, -88, 89) : clamp(x, -89, 88);
  const Batch<N> n = multiply_add(held, kSign / kLn2, kBiased);
  const Batch<N> r = multiply_add(n - kBiased, -kSign * kLn2, held);  // Times kSign.
  Batch<N> sum = multiply_add(r, kSign * 0.00829030321F, 0.0418979242F);
  sum = multiply_add(r, sum, kSign * 0.166676363F);
  sum = multiply_add(r, sum, 0.499991496F);
  sum = multiply_add(r, sum, kSign * 0.999999707F);
  return multiply_add(r, sum, 1) * Batch<N>::template map<low_bits_as_exponent>(n);
}

// The costly ones are not worth a copy in every kernel.
void activate_in_memory(const Activation& activation, Vec* values, int count);

template <int N>
SIGHTD_INLINE void activate(const Activation& activation, Batch<N>& x) {
  using Kind = Activation::Kind;
  if (activation.kind == Kind::kNone) {
    return;
  }
  if (activation.kind == Kind::kClamp) {
    x = clamp(x, activation.low, activation.high);
  } else if (activation.kind == Kind::kLeakyRelu) {
    SIGHTD_UNROLL
    for (Vec& each : x.v) {
      each = max(mul(each, splat(activation.scale)), each);
    }
  } else if (activation.kind == Kind::kHardSwish) {
    SIGHTD_UNROLL
    for (Vec& each : x.v) {
      const Vec gate = fma(each, splat(activation.scale), splat(activation.offset));
      each = mul(each, min(splat(activation.high), max(splat(activation.low), gate)));
    }
  } else {
    // Through a copy, so that `x` itself never needs an address.
    Vec copy[N];
    SIGHTD_UNROLL
    for (int i = 0; i < N; ++i) {
      copy[i] = x.v[i];
    }
    activate_in_memory(activation, copy, N);
    SIGHTD_UNROLL
    for (int i = 0; i < N; ++i) {
      x.v[i] = copy[i];
    }
  }
}

}  // namespace sightd::cpu::SIGHTD_ISA
