#include "base/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"

namespace sightd {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

const char* encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe")) {
    return "UTF-16LE";
  }
  return bytes.starts_with("\xfe\xff") ? "UTF-16BE" : "UTF-8";
}

// Converts as much as is valid, and returns whether that was all.
bool convert(std::string& bytes, const char* encoding, std::string& text) {
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (converter == reinterpret_cast<iconv_t>(-1)) {
    refuse("this system cannot read {} text: {}", encoding, errno_text(errno));
  }
  text.resize(2 * bytes.size());
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  ::iconv(converter, &from, &unread, &to, &room);
  ::iconv_close(converter);
  text.resize(text.size() - room);
  return unread == 0;
}

std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  char previous = 0;
  for (const char c : text) {
    if (c != '\n' || previous != '\r') {
      plain += c == '\r' ? '\n' : c;
    }
    previous = c;
  }
  return plain;
}

// Where the first NUL is, or the first code beyond U+10FFFF, which glibc's iconv lets through.
size_t end_of_characters(const std::string& text) {
  const auto byte = [&](size_t index) { return static_cast<unsigned char>(text[index]); };
  size_t at = 0;
  while (byte(at) != 0 && (byte(at) < 0xf4 || (byte(at) == 0xf4 && byte(at + 1) < 0x90))) {
    ++at;
  }
  return at;
}

}  // namespace

std::string decode_text(std::string bytes, const std::string& name) {
  std::string text;
  const bool valid = convert(bytes, encoding_of(bytes), text);
  text = with_plain_line_ends(text);
  const size_t end = end_of_characters(text);
  if (!valid || end < text.size()) {
    refuse("{}:{}: this is not UTF-8 text; save the file as UTF-8", name,
           1 + std::count(text.begin(), text.begin() + end, '\n'));
  }
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

}  // namespace sightd
