// Arithmetic and activations on rows.
#include "plugins/cpu_neon/micro/activation.h"
#include "plugins/cpu_neon/micro/declarations.h"

namespace sightd::cpu::SIGHTD_ISA {
namespace {

template <int N>
SIGHTD_INLINE Batch<N> compute(Arithmetic kind, const Batch<N>& a, const Batch<N>& b) {
  switch (kind) {
    case Arithmetic::kAdd:
      return a + b;
    case Arithmetic::kSub:
      return a - b;
    case Arithmetic::kMul:
      return a * b;
    case Arithmetic::kDiv:
      return a / b;
    case Arithmetic::kMin:
      return lesser(b, a);
    case Arithmetic::kMax:
      return greater(b, a);
    case Arithmetic::kPRelu:
      break;
  }
  return multiply_add(lesser(0, a), b, greater(0, a));
}

}  // namespace

// The branches inside are taken the same way every time, and cost less than memory does.
void binary(Arithmetic kind, const ElementArguments& arguments) {
  const ElementArguments args = arguments;  // A copy, which no store can alias.
  for (Index row = 0; row < args.rows; ++row) {
    const float* a = args.a.data + row * args.a.stride;
    const float* b = args.b.data + row * args.b.stride;
    float* out = args.output.data + row * args.output.stride;
    for_each_piece(args.columns, [&]<typename Piece>(Piece piece, Index at) {
      using Values = typename Piece::Values;
      Values result = compute(kind, args.a_is_one_a_row ? Values(*a) : piece.read(a + at),
                              args.b_is_one_a_row ? Values(*b) : piece.read(b + at));
      activate(arguments.activation, result);
      piece.write(out + at, result);
    });
  }
}

void activate_rows(const ElementArguments& args) {
  for (Index row = 0; row < args.rows; ++row) {
    const float* in = args.a.data + row * args.a.stride;
    float* out = args.output.data + row * args.output.stride;
    for_each_piece(args.columns, [&](auto piece, Index at) {
      auto values = piece.read(in + at);
      activate(args.activation, values);
      piece.write(out + at, values);
    });
  }
}

}  // namespace sightd::cpu::SIGHTD_ISA
