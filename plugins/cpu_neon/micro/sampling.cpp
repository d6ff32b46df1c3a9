// Pooling and resizing.
#include "plugins/cpu_neon/micro/declarations.h"

namespace sightd::cpu::SIGHTD_ISA {
namespace {

// Calls finish(x, combined window) for each piece of each output pixel, and stores what it returns.
template <typename Combine, typename Finish>
SIGHTD_INLINE void pool(const WindowRow row, float start, Combine combine, Finish finish) {
  for (Index x = 0; x < row.output_width; ++x) {
    Index first = x * row.stride - row.pad;
    Index end = first + (row.kernel - 1) * row.dilation + 1;
    end = end < row.input_width ? end : row.input_width;
    if (first < 0) {
      first += (row.dilation - 1 - first) / row.dilation * row.dilation;
    }
    for_each_piece(row.channels, [&]<typename Piece>(Piece piece, Index channel) {
      typename Piece::Values total = start;
      for (Index y = 0; y < row.window_rows; ++y) {
        const float* input = row.input.data + y * row.row_step + channel;
        for (Index column = first; column < end; column += row.dilation) {
          total = combine(total, piece.read(input + column * row.input.stride));
        }
      }
      piece.write(row.output.data + x * row.output.stride + channel, finish(x, total));
    });
  }
}

}  // namespace

void max_pool(const WindowRow& row) {
  pool(
      row, -__builtin_inff(), [](const auto& a, const auto& b) { return greater(a, b); },
      [](Index, const auto& total) { return total; });
}

void sum_pool(const WindowRow& row, const float* scales, float row_scale) {
  pool(
      row, 0, [](const auto& a, const auto& b) { return a + b; },
      [=](Index x, const auto& total) { return total * (scales[x] * row_scale); });
}

void resize(const ResizeArguments& arguments) {
  const ResizeArguments args = arguments;  // A copy, which no store can alias.
  for (Index x = 0; x < args.output_width; ++x) {
    float* out = args.output.data + x * args.output.stride;
    const Index left = args.index[x * args.taps] * args.upper.stride;
    if (args.taps == 1) {
      for_each_piece(args.channels, [&](auto piece, Index channel) {
        piece.write(out + channel, piece.read(args.upper.data + left + channel));
      });
      continue;
    }
    const Index right = args.index[2 * x + 1] * args.upper.stride;
    const float across = args.weight[2 * x + 1];
    for_each_piece(args.channels, [&](auto piece, Index channel) {
      const auto blend = [](const auto& a, const auto& b, float share) {
        return multiply_add(b - a, share, a);
      };
      const auto along = [&](const float* line) {
        return blend(piece.read(line + left + channel), piece.read(line + right + channel), across);
      };
      piece.write(out + channel,
                  blend(along(args.upper.data), along(args.lower), args.lower_weight));
    });
  }
}

}  // namespace sightd::cpu::SIGHTD_ISA
