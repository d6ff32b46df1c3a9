#include "pipeline/postprocess/postprocessor.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/text.h"
#include "pipeline/postprocess/family.h"
#include "pipeline/postprocess/selection.h"
#include "pipeline/preprocess/input_layout.h"

namespace sightd {
namespace {

constexpr const Family* kFamilies[] = {&kYolox, &kNanodet, &kClassify};

const Family& find_family(std::string_view type) {
  for (const Family* family : kFamilies) {
    if (family->name == type) {
      return *family;
    }
  }
  const std::vector<std::string> names = postprocess_type_names();
  const std::string nearest = nearest_spelling(type, names);
  refuse("unknown postprocess.type \"{}\"; {}", type,
         nearest.empty() ? "the types are " + join(names, ", ")
                         : fmt::format("did you mean \"{}\"?", nearest));
}

std::vector<TensorType> output_types(const ModelInfo& model) {
  return {model.outputs.begin(), model.outputs.end()};
}

std::string describe_misfit(const Family& family, std::span<const TensorType> outputs, Size input) {
  std::vector<std::string> found;
  for (const TensorType& output : outputs) {
    found.push_back(to_string(output));
  }
  return fmt::format("postprocess.type {} expects {}; but the model{} gives {}", family.name,
                     family.expects, input.empty() ? "" : ", at " + to_string(input) + ",",
                     found.empty() ? "nothing" : join(found, ", "));
}

// In integers, so that the loop vectorises.
bool all_finite(const float* values, int64_t count) {
  constexpr uint32_t kExponent = 0x7F800000;
  uint32_t found = 0;
  for (int64_t index = 0; index < count; ++index) {
    found |=
        static_cast<uint32_t>((std::bit_cast<uint32_t>(values[index]) & kExponent) == kExponent);
  }
  return found == 0;
}

// Does for every family what must never be forgotten: it checks each run's shapes and values.
class CheckedPostprocessor final : public Postprocessor {
 public:
  CheckedPostprocessor(const Family& family, Selection selection)
      : family_(family), selection_(std::move(selection)) {}

  Result run(std::span<const TensorView> outputs, const Mapping& mapping) override {
    types_.assign(outputs.begin(), outputs.end());
    if (family_.count_classes(types_, mapping.input) !=
        static_cast<int>(selection_.wanted.size())) {
      fail("{}", describe_misfit(family_, types_, mapping.input));
    }
    converted_.resize(outputs.size());
    floats_.clear();
    for (size_t index = 0; index < outputs.size(); ++index) {
      floats_.push_back({types_[index], as_floats(outputs[index], converted_[index])});
      if (!all_finite(floats_.back().values, types_[index].shape.elements())) {
        fail("the model's output {} ({}) holds NaN or infinity", index, to_string(types_[index]));
      }
    }
    return family_.decode(floats_, mapping, selection_);
  }

 private:
  static const float* as_floats(const TensorView& output, std::vector<float>& storage) {
    if (output.dtype == DType::kFloat32) {
      return output.as<float>();
    }
    storage.resize(output.shape.elements());
    for (size_t index = 0; index < storage.size(); ++index) {
      storage[index] = static_cast<float>(output.value_at(static_cast<int64_t>(index)));
    }
    return storage.data();
  }

  const Family& family_;
  Selection selection_;
  std::vector<TensorType> types_;
  std::vector<std::vector<float>> converted_;
  std::vector<FloatOutput> floats_;
};

}  // namespace

std::vector<std::string> postprocess_type_names() {
  std::vector<std::string> names;
  for (const Family* family : kFamilies) {
    names.emplace_back(family->name);
  }
  return names;
}

std::string detect_postprocess_type(const ModelInfo& model) {
  const auto input = model.inputs.size() == 1 ? input_layout_of(model.inputs[0]) : std::nullopt;
  // Without sizes, a grid can't be told from any other table.
  const auto is_vague = [&](const TensorInfo& output) {
    const Shape& shape = output.shape;
    return shape.rank() == 3 && (input->size.empty() || shape[1] == kFreeDimension);
  };
  if (!input || std::any_of(model.outputs.begin(), model.outputs.end(), is_vague)) {
    return "";
  }
  std::vector<std::string> fitting;
  for (const Family* family : kFamilies) {
    if (family->count_classes(output_types(model), input->size) > 0) {
      fitting.emplace_back(family->name);
    }
  }
  return fitting.size() == 1 ? fitting[0] : "";
}

StageSettings usual_settings(std::string_view type, const ModelInfo& model) {
  StageSettings settings = find_family(type).usual();
  settings.postprocess.type = type;
  if (!model.inputs.empty() && model.inputs[0].dtype == DType::kUint8) {
    const PreprocessOptions plain;
    settings.preprocess.scale = plain.scale;
    settings.preprocess.mean = plain.mean;
    settings.preprocess.std = plain.std;
  }
  return settings;
}

std::unique_ptr<Postprocessor> create_postprocessor(const PostprocessOptions& options,
                                                    const ModelInfo& model, Size input) {
  const Family& family = find_family(options.type);
  const std::vector<TensorType> outputs = output_types(model);
  const int classes = family.count_classes(outputs, input);
  if (classes == 0) {
    const std::string other = detect_postprocess_type(model);
    refuse("{}{}", describe_misfit(family, outputs, input),
           other.empty() ? "" : ", which fits type " + other);
  }
  return std::make_unique<CheckedPostprocessor>(family, make_selection(options, classes));
}

}  // namespace sightd
