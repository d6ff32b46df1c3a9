#include "pipeline/postprocess/detections.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace sightd {
namespace {

Result keep_best(std::vector<Candidate> candidates, const Run& run, bool suppress,
                 const PointsOf& points_of) {
  const PostprocessOptions& options = run.selection.options;
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.score > b.score; });
  candidates.resize(std::min(candidates.size(), kMaxCandidates));

  Result result{.kind = Result::Kind::kObjects};
  std::vector<Candidate> kept;
  for (const Candidate& candidate : candidates) {
    const auto suppresses = [&](const Candidate& better) {
      return (options.nms == Nms::kAcrossClasses || better.class_id == candidate.class_id) &&
             iou(better.box, candidate.box) > options.iou;
    };
    const Box box = run.mapping.to_source(candidate.box);
    const bool in_frame = box.x2 > box.x1 && box.y2 > box.y1;
    if (!in_frame || (suppress && std::any_of(kept.begin(), kept.end(), suppresses))) {
      continue;
    }
    kept.push_back(candidate);
    Object object{{options.labels[candidate.class_id], candidate.class_id, candidate.score}, box};
    for (const Point point : points_of ? points_of(candidate.row) : std::vector<Point>{}) {
      object.points.push_back(run.mapping.locate(point));
    }
    result.objects.push_back(std::move(object));
    if (static_cast<int>(kept.size()) == options.max_objects) {
      break;
    }
  }
  return result;
}

}  // namespace

bool is_table(const TensorType& output) {
  return is_float(output) && output.shape.rank() == 3 && can_be(output.shape[0], 1) &&
         output.shape[2] > 0 && output.shape[2] <= kMaxClasses;
}

bool has_fixed_grids(const Signature& model) {
  return !model.input.empty() &&
         std::none_of(model.outputs.begin(), model.outputs.end(),
                      [](const TensorInfo& output) { return output.shape[1] == kFreeDimension; });
}

Box box_around(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

Box box_in_cell(const float* values, const Grid& grid, int cell) {
  constexpr float kLargestLog = 20;  // Far beyond any frame, and keeps areas finite.
  const Point centre = grid.locate(cell, values[0], values[1]);
  return box_around(centre.x, centre.y, std::exp(std::min(values[2], kLargestLog)) * grid.stride,
                    std::exp(std::min(values[3], kLargestLog)) * grid.stride);
}

bool accept_class(float class_id, float score, const Selection& selection, Candidate& candidate) {
  const PostprocessOptions& options = selection.options;
  if (score < options.score || class_id < 0) {
    return false;
  }
  if (score > 1.01F || class_id != std::floor(class_id)) {
    fail(
        "the model gave class {:g} a score of {:.4g}, but {} expects whole classes and scores from "
        "0 to 1; check postprocess.type",
        class_id, score, options.type);
  }
  if (class_id >= static_cast<float>(options.labels.size())) {
    fail("the model gave class {:g}, but postprocess.labels has only {} labels", class_id,
         options.labels.size());
  }
  candidate.class_id = static_cast<int>(class_id);
  candidate.score = score;
  return selection.wanted[candidate.class_id];
}

bool choose_class(std::span<const float> scores, float objectness, const Selection& selection,
                  Candidate& candidate) {
  // Nearly every cell is empty, and a count vectorises where a search for the best does not.
  const float lowest = selection.options.score;
  int passing = 0;
  for (const float score : scores) {
    passing += static_cast<int>(score * objectness >= lowest);
  }
  if (passing == 0) {
    return false;
  }
  const auto best = std::max_element(scores.begin(), scores.end());
  return accept_class(static_cast<float>(best - scores.begin()), *best * objectness, selection,
                      candidate);
}

Result select_objects(std::vector<Candidate> candidates, const Run& run,
                      const PointsOf& points_of) {
  return keep_best(std::move(candidates), run, true, points_of);
}

Result list_objects(std::vector<Candidate> candidates, const Run& run, const PointsOf& points_of) {
  return keep_best(std::move(candidates), run, run.selection.options.always_suppress, points_of);
}

}  // namespace sightd
