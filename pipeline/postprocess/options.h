// How a model's outputs become a result.
#pragma once

#include <string>
#include <vector>

#include "pipeline/choice.h"

namespace sightd {

enum class Nms {
  kAcrossClasses,  // A box suppresses any that it overlaps.
  kPerClass,       // A box suppresses only those of its own class.
};

inline constexpr Choice<Nms> kNmsModes[] = {{"across_classes", Nms::kAcrossClasses},
                                            {"per_class", Nms::kPerClass}};

// Members are named as their configuration keys.
struct PostprocessOptions {
  std::string type;  // One of postprocess_type_names().

  // One for each class, as from read_labels(). If empty, a detector of 80 classes gets COCO's
  // names, and any other model the class numbers.
  std::vector<std::string> labels;

  // The labels (or class numbers) to keep; empty for all. Applied before NMS and `top_k`.
  std::vector<std::string> classes;

  float score = 0;  // The lowest that is reported, from 0 to 1.

  // For detectors.
  float iou = 0.45F;  // Boxes that overlap by more than this suppress each other.
  Nms nms = Nms::kAcrossClasses;
  int max_objects = 300;

  // For classifiers.
  int top_k = 5;
};

}  // namespace sightd
