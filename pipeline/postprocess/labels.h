// The names of a model's classes. Callable from any thread.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sightd {

constexpr uint64_t kMaxLabelFileBytes = uint64_t{4} << 20;

// Line N, from 0, names class N. A byte order mark, CRLF, spaces around a name and blank lines at
// the end are ignored. Refuses a file that is missing, empty, over the limit or not UTF-8.
std::vector<std::string> read_labels(const std::string& path);

// The 80 classes of COCO.
std::vector<std::string> coco_labels();

}  // namespace sightd
