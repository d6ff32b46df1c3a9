// Undoes what editors do to a text file. Callable from any thread.
#pragma once

#include <string>

namespace sightd {

// `bytes` as UTF-8 with LF line ends and no byte order mark. Takes UTF-8 and UTF-16, and refuses
// anything else, naming the file `name` and the line.
std::string decode_text(std::string bytes, const std::string& name);

}  // namespace sightd
