// The outputs as they are, for models that no other type decodes.
#include <algorithm>
#include <numeric>

#include "pipeline/postprocess/family.h"

namespace sightd {
namespace {

RawTensor first_values(const Run& run, size_t output, int64_t count) {
  const TensorView& tensor = run.tensors[output];
  RawTensor raw{run.model.outputs[output].name, static_cast<const TensorType&>(tensor)};
  if (is_float(tensor)) {
    raw.values = std::vector<float>(run.values[output], run.values[output] + count);
    return raw;
  }
  std::vector<int64_t>& integers = raw.values.emplace<std::vector<int64_t>>(count);
  for (int64_t index = 0; index < count; ++index) {
    // A double would round the largest.
    integers[index] = tensor.dtype == DType::kInt64 ? tensor.as<int64_t>()[index]
                                                    : static_cast<int64_t>(tensor.value_at(index));
  }
  return raw;
}

// The limit is shared out from the smallest tensor up, so that a large one crowds out no other.
Result decode(const Run& run) {
  std::vector<size_t> order(run.tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return run.shape(a).elements() < run.shape(b).elements();
  });
  Result result{.kind = Result::Kind::kTensors};
  result.tensors.resize(order.size());
  int64_t room = run.selection.options.max_values;
  auto left = static_cast<int64_t>(order.size());
  for (const size_t output : order) {
    const int64_t count = std::min(run.shape(output).elements(), room / left--);
    result.tensors[output] = first_values(run, output, count);
    room -= count;
  }
  return result;
}

}  // namespace

constinit const Family kRaw{.name = "raw",
                            .expects = "anything",
                            .keys = "max_values",
                            .kind = Result::Kind::kTensors,
                            .usual = [] { return StageSettings{}; },
                            .count_classes = [](const Signature&) { return kUntoldClasses; },
                            .decode = decode};

}  // namespace sightd
