#include "pipeline/postprocess/selection.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "pipeline/postprocess/detections.h"
#include "pipeline/postprocess/labels.h"

namespace sightd {
namespace {

void check_range(std::string_view key, double value, double lowest, double highest) {
  if (!(value >= lowest && value <= highest)) {
    refuse("postprocess.{} must be from {} to {}, not {:g}", key, lowest, highest, value);
  }
}

std::vector<std::string> default_labels(std::string_view type, int classes) {
  std::vector<std::string> labels = coco_labels();
  if (type == kClassify.name || classes != static_cast<int>(labels.size())) {
    labels.resize(classes);
    for (int id = 0; id < classes; ++id) {
      labels[id] = std::to_string(id);
    }
  }
  return labels;
}

[[noreturn]] void refuse_class(const std::string& name, std::span<const std::string> labels) {
  const std::string nearest = nearest_spelling(name, labels);
  if (!nearest.empty()) {
    refuse("unknown class \"{}\" in postprocess.classes; did you mean \"{}\"?", name, nearest);
  }
  constexpr size_t kShown = 8;
  refuse("unknown class \"{}\" in postprocess.classes; the model has {}{}", name,
         join(labels.first(std::min(labels.size(), kShown)), ", "),
         labels.size() > kShown ? fmt::format(" and {} more", labels.size() - kShown) : "");
}

// A label comes before a number, since labels may be digits. Several classes may share a label.
void want(const std::string& name, const std::vector<std::string>& labels,
          std::vector<bool>& wanted) {
  const bool is_label = std::find(labels.begin(), labels.end(), name) != labels.end();
  bool found = false;
  for (size_t id = 0; id < labels.size(); ++id) {
    if (name == (is_label ? labels[id] : std::to_string(id))) {
      wanted[id] = true;
      found = true;
    }
  }
  if (!found) {
    refuse_class(name, labels);
  }
}

}  // namespace

Selection make_selection(const PostprocessOptions& options, int classes) {
  check_range("score", options.score, 0, 1);
  check_range("iou", options.iou, 0, 1);
  check_range("max_objects", options.max_objects, 1, kMaxCandidates);
  check_range("top_k", options.top_k, 1, kMaxClasses);

  Selection selection{options, std::vector<bool>(classes, options.classes.empty())};
  std::vector<std::string>& labels = selection.options.labels;
  if (labels.empty()) {
    labels = default_labels(options.type, classes);
  }
  if (static_cast<int>(labels.size()) != classes) {
    refuse("postprocess.labels has {} labels, but the model has {} classes", labels.size(),
           classes);
  }
  for (const std::string& name : options.classes) {
    want(name, labels, selection.wanted);
  }
  return selection;
}

}  // namespace sightd
