// A postprocess type: what one family of models needs. To add one, define a Family in a file of its
// own, declare it here, and list it in postprocessor.cpp.
#pragma once

#include <memory>
#include <span>

#include "pipeline/postprocess/postprocessor.h"

namespace sightd {

// An output that is known to be finite. Its shape is concrete, and fits the family.
struct FloatOutput {
  TensorType type;  // As the model gave it.
  const float* values = nullptr;
};

// The user's choices, with the classes resolved.
struct Selection {
  PostprocessOptions options;  // With a label for every class.
  std::vector<bool> wanted;    // For each class.
};

struct Family {
  std::string_view name;
  std::string_view expects;  // Completes "NAME expects ...", for a user whose model doesn't fit.
  StageSettings (*usual)();

  // The number of classes that such outputs hold, or 0 if they don't fit. A free dimension, or an
  // empty `input`, fits anything. This is asked at load, and again of each run's real shapes.
  int (*count_classes)(std::span<const TensorType> outputs, Size input);

  Result (*decode)(std::span<const FloatOutput> outputs, const Mapping& mapping,
                   const Selection& selection);
};

extern const Family kYolox;
extern const Family kNanodet;
extern const Family kClassify;

constexpr int kMaxClasses = 1 << 20;

// True if a declared dimension is `expected`, or is free.
constexpr bool can_be(int64_t dimension, int64_t expected) {
  return dimension == expected || dimension == kFreeDimension;
}

}  // namespace sightd
