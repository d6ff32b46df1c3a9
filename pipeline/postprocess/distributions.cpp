#include "pipeline/postprocess/distributions.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace sightd {
namespace {

constexpr int kFirstStride = 8;
constexpr int kSides = 4;
constexpr int64_t kUsualBoxColumns = 32;

struct Columns {
  int64_t scores = 0;
  int64_t boxes = 0;
};

// Exporters order the outputs by kind or by stride, so they are told apart by shape. Where the
// shapes leave a doubt, scores come before boxes.
Columns columns_of(std::span<const TensorInfo> outputs) {
  Columns columns{outputs[0].shape[2], outputs[0].shape[2]};
  for (const TensorType& output : outputs) {
    if (output.shape[2] != columns.scores) {
      columns.boxes = output.shape[2];
    }
  }
  if (columns.scores == kUsualBoxColumns) {
    std::swap(columns.scores, columns.boxes);
  }
  return columns;
}

// The indices of one grid's scores and boxes.
std::optional<std::pair<size_t, size_t>> find_level(std::span<const TensorInfo> outputs,
                                                    const Grid& grid) {
  const Columns columns = columns_of(outputs);
  std::optional<size_t> scores;
  std::optional<size_t> boxes;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Shape& shape = outputs[index].shape;
    if (grid.cells != 0 && !can_be(shape[1], grid.cells)) {
      continue;
    }
    if (!scores && shape[2] == columns.scores) {
      scores = index;
    } else if (shape[2] == columns.boxes) {
      boxes = index;
    }
  }
  return scores && boxes ? std::optional(std::pair(*scores, *boxes)) : std::nullopt;
}

float mean_of_softmax(const float* logits, int bins) {
  const float largest = *std::max_element(logits, logits + bins);
  float total = 0;
  float weighted = 0;
  for (int bin = 0; bin < bins; ++bin) {
    const float share = std::exp(logits[bin] - largest);
    total += share;
    weighted += share * bin;
  }
  return weighted / total;
}

Box box_of(const float* logits, int bins, const Grid& grid, int cell, float shift, Size input) {
  const int grid_row = cell / grid.columns;
  const float x = cell % grid.columns * grid.stride + grid.stride / 2.0F + shift;
  const float y = grid_row * grid.stride + grid.stride / 2.0F + shift;
  const auto reach = [&](int side) {
    return mean_of_softmax(logits + side * bins, bins) * grid.stride;
  };
  return {std::max(x - reach(0), 0.0F), std::max(y - reach(1), 0.0F),
          std::min<float>(x + reach(2), input.width), std::min<float>(y + reach(3), input.height)};
}

}  // namespace

int count_distribution_classes(const Signature& model) {
  const std::vector<TensorInfo>& outputs = model.outputs;
  if ((outputs.size() != 6 && outputs.size() != 8) ||
      !std::all_of(outputs.begin(), outputs.end(), is_table)) {
    return 0;
  }
  for (size_t level = 0; level < outputs.size() / 2; ++level) {
    if (!find_level(outputs, Grid(model.input, kFirstStride << level))) {
      return 0;
    }
  }
  const Columns columns = columns_of(outputs);
  return columns.boxes % kSides == 0 && columns.boxes > kSides ? static_cast<int>(columns.scores)
                                                               : 0;
}

std::vector<Candidate> decode_distributions(const Run& run, float shift) {
  const std::vector<TensorInfo>& outputs = run.model.outputs;
  const Columns columns = columns_of(outputs);
  const int bins = static_cast<int>(columns.boxes / kSides);
  std::vector<Candidate> candidates;
  for (size_t level = 0; level < outputs.size() / 2; ++level) {
    const Grid grid(run.mapping.input, kFirstStride << level);
    const auto [scores, boxes] = find_level(outputs, grid).value();
    for (int cell = 0; cell < grid.cells; ++cell) {
      const float* const row = run.values[scores] + cell * columns.scores;
      if (Candidate candidate;
          choose_class({row, row + columns.scores}, 1, run.selection, candidate)) {
        candidate.box = box_of(run.values[boxes] + cell * columns.boxes, bins, grid, cell, shift,
                               run.mapping.input);
        candidates.push_back(candidate);
      }
    }
  }
  return candidates;
}

}  // namespace sightd
