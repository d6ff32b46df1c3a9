// Reads folders in ONNX's test layout.
#pragma once

#include <string>
#include <vector>

#include "base/tensor.h"

namespace sightd::cli {

constexpr std::string_view kSetPrefix = "test_data_set_";

// The names of a folder's data sets, in numerical order.
std::vector<std::string> data_sets(const std::string& folder);

// For the role "input": input_0.pb, input_1.pb and so on, or nothing if there are none.
std::vector<Tensor> read_tensors(const std::string& set, const char* role, size_t count);

}  // namespace sightd::cli
