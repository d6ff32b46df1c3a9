#include "pipeline/preprocess/taps.h"

#include <algorithm>
#include <cmath>

namespace sightd {
namespace {

// Calls visit(pixel, weight) for the source pixels that make up one output, from left to right.
template <typename Visit>
void for_each_weight(Filter filter, const Axis& axis, int output, Visit visit) {
  const int64_t position = int64_t{axis.skip} + output;
  if (filter == Filter::kArea) {
    // In units of 1/scaled of a source pixel, so that the edges are exact.
    const int64_t begin = position * axis.source;
    const int64_t end = begin + axis.source;
    for (int64_t pixel = begin / axis.scaled; pixel * axis.scaled < end; ++pixel) {
      const int64_t overlap =
          std::min(end, (pixel + 1) * axis.scaled) - std::max(begin, pixel * axis.scaled);
      visit(static_cast<int>(pixel), static_cast<double>(overlap) / axis.source);
    }
    return;
  }
  const double centre = (position + 0.5) * axis.source / axis.scaled - 0.5;
  const int radius = filter == Filter::kBicubic ? 2 : 1;
  const int below = static_cast<int>(std::floor(centre));
  for (int pixel = below - radius + 1; pixel <= below + radius; ++pixel) {
    const double distance = std::abs(pixel - centre);
    const double weight = filter == Filter::kBicubic ? cubic_weight(distance) : 1 - distance;
    if (weight != 0) {
      visit(std::clamp(pixel, 0, axis.source - 1), weight);
    }
  }
}

}  // namespace

Taps make_taps(Filter filter, const Axis& axis) {
  Taps result{.taps = 1, .starts = std::vector<int32_t>(axis.count, axis.source)};
  for (int output = 0; output < axis.count; ++output) {
    int32_t& start = result.starts[output];
    for_each_weight(filter, axis, output, [&](int pixel, double /*weight*/) {
      start = std::min(start, pixel);
      result.taps = std::max(result.taps, pixel - start + 1);
    });
  }
  result.weights.resize(static_cast<size_t>(axis.count) * result.taps);
  for (int output = 0; output < axis.count; ++output) {
    int32_t& start = result.starts[output];
    start = std::min(start, axis.source - result.taps);
    for_each_weight(filter, axis, output, [&](int pixel, double weight) {
      result.weights[output * result.taps + pixel - start] += static_cast<float>(weight);
    });
  }
  return result;
}

ColumnTable::ColumnTable(const Taps& taps, const PixelLayout& pixels)
    : outputs_(static_cast<int>(taps.starts.size())), taps_(taps.taps) {
  const Component& luma = pixels.component[0];
  const Component& chroma = pixels.component[1];
  for (int group = 0; group < outputs_; group += kRowLanes) {
    for (int tap = 0; tap < taps_; ++tap) {
      for (int lane = 0; lane < kRowLanes; ++lane) {
        const int output = std::min(group + lane, outputs_ - 1);
        const int pixel = taps.starts[output] + tap;
        luma_.lanes.push_back(pixel * luma.step);
        chroma_.lanes.push_back((pixel >> chroma.shift_x) * chroma.step);
        weights_.push_back(taps.weights[output * taps_ + tap]);
      }
    }
  }
  luma_.use_windows_if_they_fit();
  chroma_.use_windows_if_they_fit();
}

void ColumnTable::Offsets::use_windows_if_they_fit() {
  // No window passes the last byte that is wanted, so none leaves the row.
  const int32_t last_start = *std::max_element(lanes.begin(), lanes.end()) + 1 - kWindowBytes;
  for (auto four = lanes.begin(); four != lanes.end(); four += 4) {
    const auto [least, most] = std::minmax_element(four, four + 4);
    if (last_start < 0 || *most - *least >= kWindowBytes) {
      windows.clear();
      return;
    }
    windows.push_back(std::min(*least, last_start));
  }
  for (size_t i = 0; i < lanes.size(); ++i) {
    lanes[i] += kOnlyLowByte - windows[i / 4];
  }
}

ColumnTaps ColumnTable::view() const {
  return {outputs_, taps_, luma_.view(), chroma_.view(), weights_.data()};
}

}  // namespace sightd
