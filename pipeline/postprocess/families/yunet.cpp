// YuNet: for each of the strides 8, 16 and 32, two scores, a box and five landmarks for each cell.
#include <algorithm>
#include <optional>

#include "pipeline/postprocess/detections.h"

namespace sightd {
namespace {

constexpr int kStrides[] = {8, 16, 32};
constexpr int kPointValues = 10;

// The two scores are only multiplied, so it doesn't matter which is which.
enum Part { kScore, kObjectness, kBox, kPoints };
constexpr std::array<int, 4> kColumns{1, 1, 4, kPointValues};
using Level = std::array<size_t, kColumns.size()>;  // The output that holds each part.

StageSettings usual() {
  return {{.resize = Resize::kFit,
           .align = Align::kTopLeft,
           .color = ColorOrder::kBgr,
           .max_side = 640},
          {.labels = {"face"}, .score = 0.5F, .iou = 0.45F}};
}

std::optional<Level> find_level(const std::vector<TensorInfo>& outputs, const Grid& grid) {
  Level level{};
  for (size_t part = 0; part < level.size(); ++part) {
    const Shape expected{1, grid.cells == 0 ? kFreeDimension : grid.cells, kColumns[part]};
    const auto found = std::find_if(outputs.begin() + (part == kObjectness ? level[kScore] + 1 : 0),
                                    outputs.end(), [&](const TensorInfo& output) {
                                      return is_table(output) && can_be(output.shape, expected);
                                    });
    if (found == outputs.end()) {
      return std::nullopt;
    }
    level[part] = found - outputs.begin();
  }
  return level;
}

int count_classes(const Signature& model) {
  const bool fits = model.outputs.size() == std::size(kStrides) * kColumns.size() &&
                    std::all_of(std::begin(kStrides), std::end(kStrides), [&](int stride) {
                      return find_level(model.outputs, Grid(model.input, stride)).has_value();
                    });
  return fits ? 1 : 0;
}

Result decode(const Run& run) {
  std::vector<Candidate> candidates;
  std::vector<std::vector<Point>> landmarks;
  for (const int stride : kStrides) {
    const Grid grid(run.mapping.input, stride);
    const Level level = find_level(run.model.outputs, grid).value();
    for (int cell = 0; cell < grid.cells; ++cell) {
      const auto values = [&](Part part) {
        return run.values[level[part]] + cell * kColumns[part];
      };
      Candidate candidate{.row = static_cast<int>(landmarks.size())};
      if (!accept_class(0, *values(kScore) * *values(kObjectness), run.selection, candidate)) {
        continue;
      }
      candidate.box = box_in_cell(values(kBox), grid, cell);
      candidates.push_back(candidate);
      std::vector<Point>& points = landmarks.emplace_back();
      for (int at = 0; at < kPointValues; at += 2) {
        points.push_back(grid.locate(cell, values(kPoints)[at], values(kPoints)[at + 1]));
      }
    }
  }
  return select_objects(std::move(candidates), run, [&](int row) { return landmarks[row]; });
}

}  // namespace

constinit const Family kYunet{
    .name = "yunet",
    .expects =
        "four float outputs for each of the strides 8, 16 and 32: two of 1 x cells x 1, one "
        "of 1 x cells x 4 and one of 1 x cells x 10",
    .keys = kDetectorKeys,
    .usual = usual,
    .count_classes = count_classes,
    .is_evident = [](const Signature&) { return true; },
    .decode = decode};

}  // namespace sightd
