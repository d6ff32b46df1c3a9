// What the detector families share: their grids, and the way from scored boxes to objects.
#pragma once

#include <functional>
#include <vector>

#include "pipeline/postprocess/family.h"

namespace sightd {

// Only this many of the best boxes go into NMS, whose time grows with their number.
constexpr size_t kMaxCandidates = 4096;

constexpr std::string_view kDetectorKeys = "labels classes score iou nms max_objects";

struct Candidate {
  Box box;  // In input pixels.
  int class_id = 0;
  float score = 0;
  int row = 0;  // The family's own way back to its landmarks.
};

// The cells of a feature map.
struct Grid {
  Grid(Size input, int cell_size)
      : stride(cell_size),
        columns((input.width + stride - 1) / stride),
        cells(columns * ((input.height + stride - 1) / stride)) {}

  // In input pixels, the point that lies so many cells from a cell's corner.
  Point locate(int cell, float dx, float dy) const {
    const int row = cell / columns;
    return {(dx + cell % columns) * stride, (dy + row) * stride};
  }

  int stride;
  int columns;
  int cells;
};

// True for a float tensor of shape 1 x rows x columns, with the columns known.
bool is_table(const TensorType& output);

// For tables: without the sizes, a grid can't be told from any other.
bool has_fixed_grids(const Signature& model);

Box box_around(float x, float y, float width, float height);

// From dx, dy, log width and log height, all in cells.
Box box_in_cell(const float* values, const Grid& grid, int cell);

// Sets the candidate's class and score. False if the score is too low or the class isn't wanted;
// a negative one is padding. Fails for a class that has no label, or a score over 1.
bool accept_class(float class_id, float score, const Selection& selection, Candidate& candidate);

// The same for the best class of a cell, whose scores are each multiplied by `objectness`.
bool choose_class(std::span<const float> scores, float objectness, const Selection& selection,
                  Candidate& candidate);

// The landmarks of a candidate's `row`, in input pixels.
using PointsOf = std::function<std::vector<Point>(int row)>;

// Greedy non-maximum suppression, then the mapping back to the frame.
Result select_objects(std::vector<Candidate> candidates, const Run& run,
                      const PointsOf& points_of = {});

// For a model that leaves no duplicates: suppresses only if the user asked for it.
Result list_objects(std::vector<Candidate> candidates, const Run& run,
                    const PointsOf& points_of = {});

}  // namespace sightd
