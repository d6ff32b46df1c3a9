// The name by which users choose one value of an option.
#pragma once

#include <string_view>

namespace sightd {

template <typename Value>
struct Choice {
  std::string_view name;
  Value value;
};

}  // namespace sightd
