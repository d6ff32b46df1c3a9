#include "pipeline/postprocess/detections.h"

#include <algorithm>

#include "base/error.h"

namespace sightd {

bool is_table(const TensorType& output) {
  return (output.dtype == DType::kFloat32 || output.dtype == DType::kFloat16) &&
         output.shape.rank() == 3 && can_be(output.shape[0], 1) && output.shape[2] > 0 &&
         output.shape[2] <= kMaxClasses;
}

bool choose_class(const float* scores, float objectness, const Selection& selection,
                  Candidate& candidate) {
  // Nearly every cell is empty, and a count vectorises where a search for the best does not.
  const float lowest = selection.options.score;
  const int classes = static_cast<int>(selection.wanted.size());
  int passing = 0;
  for (int index = 0; index < classes; ++index) {
    passing += static_cast<int>(scores[index] * objectness >= lowest);
  }
  if (passing == 0) {
    return false;
  }
  const float* const best = std::max_element(scores, scores + classes);
  candidate.class_id = static_cast<int>(best - scores);
  candidate.score = *best * objectness;
  if (candidate.score > 1.01F) {
    fail(
        "the model gave a score of {:.4g}, but {} expects scores from 0 to 1; check "
        "postprocess.type",
        candidate.score, selection.options.type);
  }
  return selection.wanted[candidate.class_id];
}

Result select_objects(std::vector<Candidate> candidates, const Mapping& mapping,
                      const Selection& selection) {
  const PostprocessOptions& options = selection.options;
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
    const Box box = mapping.to_source(candidate.box);
    const bool in_frame = box.x2 > box.x1 && box.y2 > box.y1;
    if (!in_frame || std::any_of(kept.begin(), kept.end(), suppresses)) {
      continue;
    }
    kept.push_back(candidate);
    result.objects.push_back(
        {{options.labels[candidate.class_id], candidate.class_id, candidate.score}, box});
    if (static_cast<int>(kept.size()) == options.max_objects) {
      break;
    }
  }
  return result;
}

}  // namespace sightd
