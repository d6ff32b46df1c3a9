#include "plugins/cpu_neon/micro/activation.h"

namespace sightd::cpu::SIGHTD_ISA {
namespace {

using Kind = Activation::Kind;

// numerator * sigmoid(x)
template <int N>
SIGHTD_INLINE Batch<N> times_sigmoid(const Batch<N>& numerator, const Batch<N>& x) {
  return Batch<N>::template map<div_roughly>(numerator, exponential<-1>(x) + 1);
}

// Abramowitz and Stegun's formula 7.1.26, within 1.5e-7.
template <int N>
SIGHTD_INLINE Batch<N> error_function(const Batch<N>& x) {
  using B = Batch<N>;
  const B size = B::template map<with_sign_of>(x, B(1));
  const B t = B::template map<div_roughly>(B(1), multiply_add(size, 0.3275911F, 1));
  B sum = multiply_add(t, -1.061405429F, 1.453152027F);
  sum = multiply_add(t, sum, -1.421413741F);
  sum = multiply_add(t, sum, 0.284496736F);
  sum = multiply_add(t, sum, -0.254829592F);
  return B::template map<with_sign_of>(multiply_add(t * sum, exponential<-1>(x * x), 1), x);
}

template <Kind kKind, int N>
SIGHTD_INLINE Batch<N> apply(const Activation& activation, const Batch<N>& x) {
  if constexpr (kKind == Kind::kHardSigmoid) {
    return clamp(multiply_add(x, activation.scale, activation.offset), activation.low,
                 activation.high);
  } else if constexpr (kKind == Kind::kSigmoid) {
    return times_sigmoid<N>(1, x);
  } else if constexpr (kKind == Kind::kSilu) {
    return times_sigmoid(x, x);
  } else if constexpr (kKind == Kind::kQuantise) {
    const Batch<N> code = clamp(x / activation.scale, activation.low, activation.high);
    return (code + kRounder - kRounder) * activation.scale;
  } else if constexpr (kKind == Kind::kTanh) {
    return times_sigmoid<N>(2, x + x) - 1;
  } else if constexpr (kKind == Kind::kErf) {
    return error_function(x);
  } else if constexpr (kKind == Kind::kGelu) {
    const Batch<N> half = x * (activation.scale / 2);
    return multiply_add(half, error_function(x * 0.707106781F), half);
  } else if constexpr (kKind == Kind::kExp) {
    return exponential(x);
  } else {
    return Batch<N>::template map<sqrt>(x);
  }
}

template <Kind kKind>
void apply_all(Activation activation, Vec* vectors, int count) {
  auto* values = reinterpret_cast<float*>(vectors);
  const float* end = values + count * kLanes;
  for (; end - values >= 4 * kLanes; values += 4 * kLanes) {
    Whole<4>{}.write(values, apply<kKind>(activation, Whole<4>{}.read(values)));
  }
  for (; values != end; values += kLanes) {
    Whole<1>{}.write(values, apply<kKind>(activation, Whole<1>{}.read(values)));
  }
}

}  // namespace

void activate_in_memory(const Activation& activation, Vec* values, int count) {
  switch (activation.kind) {
    case Kind::kHardSigmoid:
      return apply_all<Kind::kHardSigmoid>(activation, values, count);
    case Kind::kSigmoid:
      return apply_all<Kind::kSigmoid>(activation, values, count);
    case Kind::kSilu:
      return apply_all<Kind::kSilu>(activation, values, count);
    case Kind::kQuantise:
      return apply_all<Kind::kQuantise>(activation, values, count);
    case Kind::kTanh:
      return apply_all<Kind::kTanh>(activation, values, count);
    case Kind::kErf:
      return apply_all<Kind::kErf>(activation, values, count);
    case Kind::kGelu:
      return apply_all<Kind::kGelu>(activation, values, count);
    case Kind::kExp:
      return apply_all<Kind::kExp>(activation, values, count);
    case Kind::kSqrt:
      return apply_all<Kind::kSqrt>(activation, values, count);
    case Kind::kNone:
    case Kind::kClamp:
    case Kind::kLeakyRelu:
    case Kind::kHardSwish:
      break;  // activate() does these itself.
  }
}

}  // namespace sightd::cpu::SIGHTD_ISA
