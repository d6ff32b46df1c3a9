// Compiled with AVX2, FMA and F16C.
#include <immintrin.h>

#include "pipeline/preprocess/kernels/row_loops.h"

namespace sightd {
namespace {

struct Lanes {
  using Vector = __m256;

  static Vector splat(float value) { return _mm256_set1_ps(value); }
  static Vector multiply_add(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }
  static Vector min(Vector a, Vector b) { return _mm256_min_ps(a, b); }
  static Vector max(Vector a, Vector b) { return _mm256_max_ps(a, b); }
  static Vector load(const float* from) { return _mm256_loadu_ps(from); }

  // The gather instruction reads four bytes a lane, which could leave the frame.
  static Vector gather_bytes(const uint8_t* row, const int32_t* at) {
    const auto lane = [&](int index) { return static_cast<char>(row[at[index]]); };
    const __m128i bytes = _mm_setr_epi8(lane(0), lane(1), lane(2), lane(3), lane(4), lane(5),
                                        lane(6), lane(7), 0, 0, 0, 0, 0, 0, 0, 0);
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(bytes));
  }

  static void store(Vector value, float* to) { _mm256_storeu_ps(to, value); }

  static void store_bytes(Vector value, uint8_t* to) {
    const __m256i integers = _mm256_cvttps_epi32(value);
    const __m128i shorts =
        _mm_packs_epi32(_mm256_castsi256_si128(integers), _mm256_extracti128_si256(integers, 1));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packus_epi16(shorts, shorts));
  }

  static void store_halves(Vector value, uint16_t* to) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                     _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
  }
};

}  // namespace

constinit const RowKernels kAvx2RowKernels = RowLoops<Lanes>::table("avx2");

}  // namespace sightd
