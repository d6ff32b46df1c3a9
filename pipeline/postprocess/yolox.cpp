// YOLOX, as its own tools export it: one row for each cell of the grids of strides 8, 16 and 32,
// holding dx, dy, log width, log height, objectness and the class scores.
#include <algorithm>
#include <cmath>

#include "pipeline/postprocess/detections.h"

namespace sightd {
namespace {

constexpr int kStrides[] = {8, 16, 32};
constexpr int kObjectness = 4;
constexpr int kFirstClass = 5;

StageSettings usual() {
  return {{.resize = Resize::kLetterbox,
           .align = Align::kTopLeft,
           .pad = 114,
           .color = ColorOrder::kBgr},
          {.score = 0.3F, .iou = 0.45F}};
}

int count_classes(std::span<const TensorType> outputs, Size input) {
  if (outputs.size() != 1 || !is_table(outputs[0])) {
    return 0;
  }
  int rows = 0;
  for (const int stride : kStrides) {
    rows += Grid(input, stride).cells;
  }
  const Shape& shape = outputs[0].shape;
  const bool fits = input.empty() || can_be(shape[1], rows);
  return fits ? std::max(static_cast<int>(shape[2]) - kFirstClass, 0) : 0;
}

Box box_of(const float* row, const Grid& grid, int cell) {
  constexpr float kLargestLog = 20;  // Far beyond any frame, and keeps areas finite.
  const int grid_row = cell / grid.columns;
  const float x = (row[0] + cell % grid.columns) * grid.stride;
  const float y = (row[1] + grid_row) * grid.stride;
  const float half_width = std::exp(std::min(row[2], kLargestLog)) * grid.stride / 2;
  const float half_height = std::exp(std::min(row[3], kLargestLog)) * grid.stride / 2;
  return {x - half_width, y - half_height, x + half_width, y + half_height};
}

Result decode(std::span<const FloatOutput> outputs, const Mapping& mapping,
              const Selection& selection) {
  std::vector<Candidate> candidates;
  const float* row = outputs[0].values;
  const int64_t columns = outputs[0].type.shape[2];
  for (const int stride : kStrides) {
    const Grid grid(mapping.input, stride);
    for (int cell = 0; cell < grid.cells; ++cell, row += columns) {
      Candidate candidate;
      if (row[kObjectness] >= selection.options.score &&
          choose_class(row + kFirstClass, row[kObjectness], selection, candidate)) {
        candidate.box = box_of(row, grid, cell);
        candidates.push_back(candidate);
      }
    }
  }
  return select_objects(std::move(candidates), mapping, selection);
}

}  // namespace

constinit const Family kYolox{
    "yolox",
    "one float output of 1 x cells x (5 + classes), with a row for each cell of the grids of "
    "strides 8, 16 and 32",
    usual, count_classes, decode};

}  // namespace sightd
