// What the detector families share: their grids, and the way from scored boxes to objects.
#pragma once

#include <vector>

#include "pipeline/postprocess/family.h"

namespace sightd {

// Only this many of the best boxes go into NMS, whose time grows with their number.
constexpr size_t kMaxCandidates = 4096;

struct Candidate {
  Box box;  // In input pixels.
  int class_id = 0;
  float score = 0;
};

// The cells of a feature map.
struct Grid {
  Grid(Size input, int cell_size)
      : stride(cell_size),
        columns((input.width + stride - 1) / stride),
        cells(columns * ((input.height + stride - 1) / stride)) {}

  int stride;
  int columns;
  int cells;
};

// True for a float tensor of shape 1 x rows x columns, with the columns known.
bool is_table(const TensorType& output);

// Sets the class and score of a cell whose class scores are each multiplied by `objectness`. False
// if its best class scores too low, or isn't wanted.
bool choose_class(const float* scores, float objectness, const Selection& selection,
                  Candidate& candidate);

// Greedy non-maximum suppression, then the mapping back to the frame.
Result select_objects(std::vector<Candidate> candidates, const Mapping& mapping,
                      const Selection& selection);

}  // namespace sightd
