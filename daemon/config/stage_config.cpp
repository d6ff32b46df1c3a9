#include "daemon/config/stage_config.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "daemon/catalogue/catalogue.h"
#include "daemon/yaml/parser.h"
#include "daemon/yaml/values.h"
#include "pipeline/postprocess/labels.h"
#include "plugins/host/loader.h"

namespace sightd {
namespace {

using yaml::Node;

constexpr double kLargest = 1e6;
constexpr Choice<std::string_view> kPrecisions[] = {{"fp32", "fp32"}, {"fp16", "fp16"}};

std::array<float, 3> as_channels(const Node& node) {
  const std::span<const Node> items = yaml::as_list(node);
  if (items.size() != 1 && items.size() != 3) {
    yaml::refuse_value(node, "one number, or a list of three");
  }
  std::array<float, 3> values{};
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(yaml::as_number(items[i % items.size()], -kLargest, kLargest));
  }
  return values;
}

std::vector<std::string> as_names(const Node& node) {
  std::vector<std::string> names;
  for (const Node& item : yaml::as_list(node)) {
    names.push_back(yaml::as_text(item));
  }
  return names;
}

std::vector<std::string> as_labels(const Node& node) {
  if (node.kind == Node::Kind::kList) {
    return as_names(node);
  }
  const std::string path = yaml::as_path(node);
  return yaml::at(node, [&] { return read_labels(path); });
}

std::string as_type(const Node& node) {
  const std::vector<std::string> names = postprocess_type_names();
  return names[yaml::as_index(node, names)];
}

void apply(const Node& keys, PreprocessOptions& options) {
  yaml::check_keys(keys, {"resize", "filter", "align", "pad", "color", "scale", "mean", "std",
                          "size", "max_side", "multiple"});
  yaml::read(keys, "resize", options.resize, kResizes);
  yaml::read(keys, "filter", options.filter, kFilters);
  yaml::read(keys, "align", options.align, kAligns);
  yaml::read(keys, "pad", options.pad, yaml::as_number, 0, 255);
  yaml::read(keys, "color", options.color, kColorOrders);
  yaml::read(keys, "scale", options.scale, yaml::as_number, -kLargest, kLargest);
  yaml::read(keys, "mean", options.mean, as_channels);
  yaml::read(keys, "std", options.std, as_channels);
  yaml::read(keys, "size", options.size, as_size);
  yaml::read(keys, "max_side", options.max_side, yaml::as_integer, 1, kMaxImageSide);
  yaml::read(keys, "multiple", options.multiple, yaml::as_integer, 1, kMaxImageSide);
}

void apply(const Node& keys, PostprocessOptions& options) {
  yaml::check_keys(keys,
                   {"type", "labels", "classes", "score", "iou", "nms", "max_objects", "top_k"},
                   {"dictionary"});
  yaml::read(keys, "type", options.type, as_type);
  yaml::read(keys, "labels", options.labels, as_labels);
  yaml::read(keys, "classes", options.classes, as_names);
  yaml::read(keys, "score", options.score, yaml::as_number, 0, 1);
  yaml::read(keys, "iou", options.iou, yaml::as_number, 0, 1);
  yaml::read(keys, "nms", options.nms, kNmsModes);
  yaml::read(keys, "max_objects", options.max_objects, yaml::as_integer, 1, 10'000);
  yaml::read(keys, "top_k", options.top_k, yaml::as_integer, 1, 10'000);
}

// Lays the `preprocess` and `postprocess` of a stronger layer over what is there.
void lay_over(StageConfig& config, const Node& layer) {
  for (auto [key, merged] : {std::pair{"preprocess", &config.preprocess},
                             std::pair{"postprocess", &config.postprocess}}) {
    const Node* keys = layer.find(key);
    if (keys == nullptr || keys->kind == Node::Kind::kNull) {
      continue;
    }
    if (keys->kind != Node::Kind::kMap) {
      yaml::refuse_value(*keys, "a map of keys");
    }
    merged->path = key;
    for (const Node& item : keys->items) {
      merged->put(item);
    }
  }
}

// It may have been downloaded with the model, so it gets no ${VARIABLES}.
void lay_model_file(StageConfig& config) {
  const auto path = std::filesystem::path(config.model.path).replace_filename("model.yaml");
  if (std::error_code missing; std::filesystem::exists(path, missing)) {
    // Going on without its settings would give plausible but wrong results.
    if (std::filesystem::file_size(path, missing) == 0) {
      refuse("{} is empty, as a failed copy leaves it; restore it or delete it", path.string());
    }
    const Node file = yaml::parse_file(path);
    yaml::check_keys(file, {"version", "preprocess", "postprocess"});
    if (const Node* version = file.find("version"); version != nullptr && version->text != "1") {
      yaml::refuse_value(*version, "1");
    }
    lay_over(config, file);
  }
}

// One file may serve boards of several kinds, so a list may name backends of ours that this one
// lacks. Any other name that isn't installed is a mistake.
std::vector<std::string> choose_backends(const std::vector<std::string>& wanted) {
  const std::vector<std::string> installed = host::installed_backends();
  const auto is_installed = [&](const std::string& name) {
    return std::find(installed.begin(), installed.end(), name) != installed.end();
  };
  std::vector<std::string> chosen;
  for (const std::string& written : wanted) {
    const std::string name = is_installed(written) ? written : yaml::lower_case(written);
    if (name == "auto") {
      const std::vector<std::string> automatic = host::automatic_backends();
      chosen.insert(chosen.end(), automatic.begin(), automatic.end());
    } else if (host::is_own_backend(name) && !is_installed(name)) {
      log::debug("the backend {} is not installed", name);
    } else {
      host::find_plugin(name);
      chosen.push_back(name);
    }
  }
  if (chosen.empty()) {
    refuse("no backend of [{}] is installed; there is [{}]", join(wanted, ", "),
           join(installed, ", "));
  }
  return chosen;
}

host::ModelRequest read_infer(const Node& infer, const std::string& cache_dir,
                              const EngineOptions& overrides) {
  const bool is_short = infer.kind == Node::Kind::kScalar;
  if (!is_short) {
    yaml::check_keys(infer, {"model", "backend", "threads", "lanes", "precision"}, {"gpu"});
  }
  const Node& model = is_short ? infer : yaml::require(infer, "model", "nanodet");
  const std::string name = yaml::as_text(model);
  const auto resolve = [&] { return resolve_model(name, cache_dir, model.place.origin->folder); };
  host::ModelRequest request{.path = model.place.line == 0 ? resolve() : yaml::at(model, resolve)};

  if (const Node* backend = infer.find("backend");
      backend != nullptr && overrides.backend.empty()) {
    const std::vector<std::string> wanted = as_names(*backend);
    request.backends = yaml::at(*backend, [&] { return choose_backends(wanted); });
  } else {
    request.backends = choose_backends({overrides.backend.empty() ? "auto" : overrides.backend});
  }
  yaml::read(infer, "lanes", request.lanes, yaml::as_integer, 1, 16);

  EngineOptions engine;
  yaml::read(infer, "precision", engine.precision, kPrecisions);
  yaml::read(infer, "threads", engine.threads, yaml::as_integer, 1, 256);
  engine.precision = overrides.precision.empty() ? engine.precision : overrides.precision;
  engine.threads = overrides.threads == 0 ? engine.threads : overrides.threads;
  request.options = engine.model_options();
  return request;
}

// Sets the key that a dotted path such as "postprocess.type" names.
void assign(Node& map, std::string_view path, Node value) {
  const size_t dot = path.find('.');
  const std::string key(path.substr(0, dot));
  const yaml::Place place = value.place;
  if (dot != path.npos) {
    const Node* existing = map.find(key);
    Node inner = existing != nullptr && existing->kind == Node::Kind::kMap ? *existing : Node{};
    inner.place = place;
    assign(inner, path.substr(dot + 1), std::move(value));
    value = std::move(inner);
  }
  value.key = key;
  value.key_place = place;
  map.put(std::move(value));
}

}  // namespace

Size as_size(const Node& node) {
  if (node.kind != Node::Kind::kScalar) {
    yaml::refuse_value(node, "a size such as 1280x720");
  }
  return yaml::at(node, [&] { return parse_size(node.text); });
}

StageConfig read_stage(const Node& section, const std::string& cache_dir,
                       const EngineOptions& overrides) {
  const Node& infer = yaml::require(section, "infer", "{model: nanodet}");
  StageConfig config{.model = read_infer(infer, cache_dir, overrides)};
  if (!section.path.empty()) {
    config.context = fmt::format("{}: {}", to_string(section.key_place), section.path);
  }
  lay_model_file(config);
  lay_over(config, section);

  StageSettings trial;  // Finds mistakes now, since the model may not load until much later.
  apply(config.preprocess, trial.preprocess);
  apply(config.postprocess, trial.postprocess);
  return config;
}

StageConfig read_stage_flags(const std::string& model, const std::vector<std::string>& assignments,
                             const std::string& cache_dir, const EngineOptions& overrides) {
  Node section = yaml::parse_flag("", "--set");
  assign(section, "infer.model", {Node::Kind::kScalar, section.place, model});
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == assignment.npos || equals > yaml::kMaxKeyBytes) {
      refuse("--set must be KEY=VALUE, as in postprocess.score=0.5, but is \"{}\"", assignment);
    }
    assign(section, std::string_view(assignment).substr(0, equals),
           yaml::parse_flag(assignment.substr(equals + 1), "--set"));
  }
  yaml::assign_paths(section, "");
  yaml::check_keys(section, {"preprocess", "infer", "postprocess"}, {"then"});
  return read_stage(section, cache_dir, overrides);
}

StageSettings settle(const StageConfig& config, const ModelInfo& model) {
  const Node* named = config.postprocess.find("type");
  const std::string type = named != nullptr ? as_type(*named) : detect_postprocess_type(model);
  if (type.empty()) {
    std::vector<std::string> outputs;
    for (const TensorInfo& output : model.outputs) {
      outputs.push_back(to_string(output));
    }
    refuse(
        "its outputs ({}) don't tell what kind of model it is; set postprocess.type to one of {}",
        join(outputs, ", "), join(postprocess_type_names(), ", "));
  }
  StageSettings settings = usual_settings(type, model);
  apply(config.preprocess, settings.preprocess);
  apply(config.postprocess, settings.postprocess);
  return settings;
}

}  // namespace sightd
