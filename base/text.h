// Text for messages and URLs. Pure functions.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sightd {

std::string join(std::span<const std::string> parts, std::string_view separator);

// The code points of UTF-8 text, each as its bytes.
std::vector<std::string_view> split_characters(std::string_view text);

// `text` with its control characters written as \xNN.
std::string printable(std::string_view text);

// Escapes all but the characters that RFC 3986 leaves unreserved.
std::string percent_encode(std::string_view text);

// Undoes %NN escapes. A stray % stays as it is.
std::string percent_decode(std::string_view text);

// The candidate that `word` is most likely a misspelling of, or "" if none is close.
std::string nearest_spelling(std::string_view word, std::span<const std::string> candidates);

}  // namespace sightd
