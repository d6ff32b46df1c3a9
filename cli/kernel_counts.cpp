#include "cli/kernel_counts.h"

#include <cstdlib>

namespace sightd::cli {

std::optional<KernelCounts> KernelCounts::from(const Pairs& statistics) {
  if (value_of(statistics, "compiled").empty()) {
    return std::nullopt;
  }
  const auto count = [&](const char* key) -> int64_t {
    return std::strtoll(value_of(statistics, key).c_str(), nullptr, 10);
  };
  return KernelCounts{count("compiled"), count("tuned"), count("from_cache")};
}

Json KernelCounts::json() const {
  Json json = Json::object();
  json.set("compiled", compiled).set("tuned", tuned).set("from_cache", from_cache);
  return json;
}

std::string KernelCounts::text() const {
  return fmt::format("{} compiled, {} tuned, {} from the cache", compiled, tuned, from_cache);
}

}  // namespace sightd::cli
