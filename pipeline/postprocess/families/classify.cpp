// Classifiers: one score for each class, as probabilities, quantised probabilities or logits.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "pipeline/postprocess/family.h"
#include "pipeline/postprocess/scores.h"

namespace sightd {
namespace {

// ImageNet's normalisation.
StageSettings usual() {
  return {{.scale = 1.0F / 255, .mean = {0.485F, 0.456F, 0.406F}, .std = {0.229F, 0.224F, 0.225F}},
          {}};
}

bool is_quantised(DType dtype) { return dtype == DType::kUint8 || dtype == DType::kInt8; }

int count_classes(const Signature& model) {
  if (model.outputs.size() != 1) {
    return 0;
  }
  const DType dtype = model.outputs[0].dtype;
  const Shape& shape = model.outputs[0].shape;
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

// With any other free dimension it may as well be a table.
bool is_evident(const Signature& model) {
  const Shape& shape = model.outputs[0].shape;
  return std::find(shape.begin() + 1, shape.end(), kFreeDimension) == shape.end();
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

Result decode(const Run& run) {
  const Selection& selection = run.selection;
  const PostprocessOptions& options = selection.options;
  std::vector<float> scores(run.values[0], run.values[0] + selection.wanted.size());
  if (is_quantised(run.tensors[0].dtype)) {
    dequantise(scores, run.tensors[0].dtype);
  } else if (!are_probabilities(scores)) {
    softmax(scores);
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
    .name = "classify",
    .expects = "one output of 1 x classes, with two or more classes, as floats or bytes",
    .keys = "labels classes score top_k",
    .kind = Result::Kind::kClasses,
    .usual = usual,
    .count_classes = count_classes,
    .is_evident = is_evident,
    .decode = decode};

}  // namespace sightd
