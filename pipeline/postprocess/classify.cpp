// Classifiers: one score for each class, as probabilities, quantised probabilities or logits.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "pipeline/postprocess/family.h"

namespace sightd {
namespace {

// ImageNet's normalisation.
StageSettings usual() {
  return {{.scale = 1.0F / 255, .mean = {0.485F, 0.456F, 0.406F}, .std = {0.229F, 0.224F, 0.225F}},
          {}};
}

bool is_quantised(DType dtype) { return dtype == DType::kUint8 || dtype == DType::kInt8; }

int count_classes(std::span<const TensorType> outputs, Size /*input*/) {
  if (outputs.size() != 1) {
    return 0;
  }
  const auto& [dtype, shape] = outputs[0];
  if (shape.rank() == 0 ||
      (dtype != DType::kFloat32 && dtype != DType::kFloat16 && !is_quantised(dtype))) {
    return 0;
  }
  const int64_t* const classes = std::max_element(shape.begin(), shape.end());
  for (const int64_t& dimension : shape) {
    if (&dimension != classes && !can_be(dimension, 1)) {
      return 0;
    }
  }
  return *classes >= 2 && *classes <= kMaxClasses ? static_cast<int>(*classes) : 0;
}

// A quantised softmax always has steps of 1/256, from the type's lowest value.
void dequantise(std::vector<float>& scores, DType dtype) {
  for (float& score : scores) {
    score = (score + (dtype == DType::kInt8 ? 128.0F : 0.0F)) / 256;
  }
  // Rounding can at most double a probability.
  if (std::accumulate(scores.begin(), scores.end(), 0.0F) > 2) {
    fail(
        "the model's {} output is not probabilities, and its scale is unknown; export it with a "
        "softmax or with a float output",
        name_of(dtype));
  }
}

void softmax_unless_probabilities(std::vector<float>& scores) {
  constexpr float kRounding = 1e-3F;
  const float smallest = *std::min_element(scores.begin(), scores.end());
  const float largest = *std::max_element(scores.begin(), scores.end());
  if (smallest >= 0 && largest <= 1 + kRounding) {
    return;
  }
  double total = 0;
  for (float& score : scores) {
    score = std::exp(score - largest);
    total += score;
  }
  for (float& score : scores) {
    score = static_cast<float>(score / total);
  }
}

Result decode(std::span<const FloatOutput> outputs, const Mapping& /*mapping*/,
              const Selection& selection) {
  const PostprocessOptions& options = selection.options;
  std::vector<float> scores(outputs[0].values, outputs[0].values + selection.wanted.size());
  if (is_quantised(outputs[0].type.dtype)) {
    dequantise(scores, outputs[0].type.dtype);
  } else {
    softmax_unless_probabilities(scores);
  }
  std::vector<int> order;
  for (int id = 0; id < static_cast<int>(scores.size()); ++id) {
    if (selection.wanted[id] && scores[id] >= options.score) {
      order.push_back(id);
    }
  }
  const auto last = order.begin() + std::min<size_t>(order.size(), options.top_k);
  std::partial_sort(order.begin(), last, order.end(), [&](int a, int b) {
    return scores[a] != scores[b] ? scores[a] > scores[b] : a < b;
  });
  Result result{.kind = Result::Kind::kClasses};
  for (auto id = order.begin(); id != last; ++id) {
    result.classes.push_back({options.labels[*id], *id, scores[*id]});
  }
  return result;
}

}  // namespace

constinit const Family kClassify{
    "classify", "one output of 1 x classes, with two or more classes, as floats or bytes", usual,
    count_classes, decode};

}  // namespace sightd
