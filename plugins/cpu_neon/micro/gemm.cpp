// The matrix product behind every convolution but the depthwise one. A tile of rows x vectors stays
// in registers from its bias to its store.
#include "plugins/cpu_neon/micro/activation.h"
#include "plugins/cpu_neon/micro/declarations.h"

namespace sightd::cpu::SIGHTD_ISA {
namespace {

template <int kRows, int kVectors>
class Tile {
 public:
  SIGHTD_INLINE Tile(const GemmArguments& args, Index row)
      : args_(args),
        row_(row),
        last_lanes_(static_cast<int>(args.columns) - (kVectors - 1) * kLanes) {}

  SIGHTD_INLINE void compute() {
    SIGHTD_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums_.v[i] = load(args_.panel + i % kVectors * kLanes);
    }
    multiply();
    const bool has_residual = args_.residual.data != nullptr;
    if (has_residual && args_.residual_first) {
      add_residual();
    }
    activate(args_.activation, sums_);
    if (has_residual && !args_.residual_first) {
      add_residual();
    }
    store_sums();
  }

 private:
  static constexpr int kWidth = kVectors * kLanes;

  SIGHTD_INLINE void multiply() {
    const float* rows[kRows];
    SIGHTD_UNROLL
    for (int i = 0; i < kRows; ++i) {
      rows[i] = args_.input.data + (args_.row_offsets != nullptr ? args_.row_offsets[row_ + i]
                                                                 : (row_ + i) * args_.input.stride);
    }
    const float* weights = args_.panel + kWidth;
    Index segment = 0;
    do {
      Index k = args_.segment_offsets[segment];
      const Index end = k + args_.depth;
      if constexpr (kHasLaneFma) {
        for (; k + kLanes <= end; k += kLanes, weights += kLanes * kWidth) {
          step_by_lanes(rows, k, weights);
        }
      }
      for (; k < end; ++k, weights += kWidth) {
        step(rows, k, weights);
      }
    } while (++segment < args_.segments);
  }

  SIGHTD_INLINE void step(const float* const* rows, Index k, const float* weights) {
    const Batch<kVectors> b = Whole<kVectors>{}.read(weights);
    SIGHTD_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Vec a = splat(rows[i][k]);
      SIGHTD_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        sum(i, j) = fma(b.v[j], a, sum(i, j));
      }
    }
  }

  // NEON multiplies by one lane of a vector, so one load serves four steps.
  SIGHTD_INLINE void step_by_lanes(const float* const* rows, Index k, const float* weights) {
    Batch<kRows> a;
    SIGHTD_UNROLL
    for (int i = 0; i < kRows; ++i) {
      a.v[i] = load(rows[i] + k);
    }
    step_lane<0>(a, weights);
    step_lane<1>(a, weights);
    step_lane<2>(a, weights);
    step_lane<3>(a, weights);
  }

  template <int kLane>
  SIGHTD_INLINE void step_lane(const Batch<kRows>& a, const float* weights) {
    const Batch<kVectors> b = Whole<kVectors>{}.read(weights + kLane * kWidth);
    SIGHTD_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      SIGHTD_UNROLL
      for (int i = 0; i < kRows; ++i) {
        sum(i, j) = fma_lane<kLane>(b.v[j], a.v[i], sum(i, j));
      }
    }
  }

  SIGHTD_INLINE void add_residual() {
    const Index stride = args_.residual.stride;
    const float* from = args_.residual.data + row_ * stride;
    SIGHTD_UNROLL
    for (int i = 0; i < kRows; ++i, from += stride) {
      SIGHTD_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        const bool whole = j < kVectors - 1 || last_lanes_ == kLanes;
        const float* at = from + j * kLanes;
        sum(i, j) = add(sum(i, j), whole ? load(at) : load_part(at, last_lanes_));
      }
    }
  }

  SIGHTD_INLINE void store_sums() {
    const Index stride = args_.output.stride;
    float* const first = args_.output.data + row_ * stride;
    if (last_lanes_ == kLanes) {
      SIGHTD_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i) {
        store(first + i / kVectors * stride + i % kVectors * kLanes, sums_.v[i]);
      }
      return;
    }
    SIGHTD_UNROLL
    for (int i = 0; i < kRows; ++i) {
      SIGHTD_UNROLL
      for (int j = 0; j < kVectors - 1; ++j) {
        store(first + i * stride + j * kLanes, sum(i, j));
      }
      store_part(first + i * stride + kWidth - kLanes, sum(i, kVectors - 1), last_lanes_);
    }
  }

  SIGHTD_INLINE Vec& sum(int row, int vector) { return sums_.v[row * kVectors + vector]; }

  const GemmArguments& args_;
  Index row_;
  int last_lanes_;
  Batch<kRows * kVectors> sums_;
};

// Not inlined, so that each tile gets the registers to itself.
template <int kRows, int kVectors>
__attribute__((noinline)) void tiles(const GemmArguments& args, Index row, Index count) {
  for (Index i = 0; i < count; ++i) {
    Tile<kRows, kVectors>(args, row + i * kRows).compute();
  }
}

template <int kVectors>
void gemm_of_width(const GemmArguments& args) {
  if constexpr (kVectors > 1) {
    if (args.columns <= (kVectors - 1) * kLanes) {
      return gemm_of_width<kVectors - 1>(args);
    }
  }
  constexpr int kRows = kTileRows[kVectors - 1];
  const Index left = args.rows % kRows;
  tiles<kRows, kVectors>(args, 0, args.rows / kRows);
  // A last tile that overlaps the one before is quicker than several single rows.
  if (args.rows > kRows && left > kRows / 3) {
    tiles<kRows, kVectors>(args, args.rows - kRows, 1);
  } else if (left > 0) {
    tiles<1, kVectors>(args, args.rows - left, left);
  }
}

}  // namespace

void gemm(const GemmArguments& args) { gemm_of_width<kPanelVectors>(args); }

}  // namespace sightd::cpu::SIGHTD_ISA
