// The compiler's own vectors: SSE2 on x86-64, and whatever any other CPU has.
#include "base/tensor.h"
#include "pipeline/preprocess/kernels/row_loops.h"

namespace sightd {
namespace {

struct Lanes {
  using Vector [[gnu::vector_size(32)]] = float;
  using Integers [[gnu::vector_size(32)]] = int32_t;
  using Bytes [[gnu::vector_size(8)]] = uint8_t;

  static Vector splat(float value) { return Vector{} + value; }
  static Vector multiply_add(Vector a, Vector b, Vector c) { return a * b + c; }
  static Vector min(Vector a, Vector b) { return a < b ? a : b; }
  static Vector max(Vector a, Vector b) { return a > b ? a : b; }

  static Vector load(const float* from) {
    Vector value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }

  static Vector gather_bytes(const uint8_t* row, const int32_t* at) {
    const Integers bytes{row[at[0]], row[at[1]], row[at[2]], row[at[3]],
                         row[at[4]], row[at[5]], row[at[6]], row[at[7]]};
    return __builtin_convertvector(bytes, Vector);
  }

  static Vector shuffle_bytes(const uint8_t* low, const uint8_t* high, const int32_t* at) {
    const auto lane = [&](int i) { return (i < 4 ? low : high)[at[i] - kOnlyLowByte]; };
    const Integers bytes{lane(0), lane(1), lane(2), lane(3), lane(4), lane(5), lane(6), lane(7)};
    return __builtin_convertvector(bytes, Vector);
  }

  static void store(Vector value, float* to) { std::memcpy(to, &value, sizeof value); }

  static void store_bytes(Vector value, uint8_t* to) {
    const Bytes bytes = __builtin_convertvector(__builtin_convertvector(value, Integers), Bytes);
    std::memcpy(to, &bytes, sizeof bytes);
  }

  static void store_halves(Vector value, uint16_t* to) {
    for (int lane = 0; lane < kRowLanes; ++lane) {
      to[lane] = float_to_half(value[lane]);
    }
  }
};

}  // namespace

constinit const RowKernels kPortableRowKernels = RowLoops<Lanes>::table("portable");

}  // namespace sightd
