#include "pipeline/postprocess/labels.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/file.h"

namespace sightd {
namespace {

bool is_utf8_text(std::string_view text) {
  constexpr uint32_t kSmallest[] = {1, 0, 0x80, 0x800, 0x10000};  // By the number of bytes.
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at++]);
    const int length = std::countl_one(lead);
    if (length == 1 || length > 4) {
      return false;
    }
    uint32_t code = lead & (0x7FU >> length);
    for (int more = 1; more < length; ++more, ++at) {
      if (at == text.size() || (text[at] & 0xC0) != 0x80) {
        return false;
      }
      code = code << 6 | (text[at] & 0x3F);
    }
    if (code < kSmallest[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
      return false;
    }
  }
  return true;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    parts.emplace_back(trim(text.substr(begin, end - begin)));
    begin = end + 1;
  }
  return parts;
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string content = read_file(path, kMaxLabelFileBytes);
  std::string_view text = content;
  if (text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
  }
  std::vector<std::string> labels = split(text, '\n');
  while (!labels.empty() && labels.back().empty()) {
    labels.pop_back();
  }
  if (labels.empty()) {
    refuse("{} holds no labels; it should have one on each line", path);
  }
  for (size_t line = 0; line < labels.size(); ++line) {
    if (!is_utf8_text(labels[line])) {
      refuse("{}:{}: this is not UTF-8 text; save the file as UTF-8", path, line + 1);
    }
  }
  return labels;
}

std::vector<std::string> coco_labels() {
  return split(
      "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,"
      "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,"
      "backpack,umbrella,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
      "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,cup,fork,"
      "knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,"
      "chair,couch,potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,"
      "cell phone,microwave,oven,toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,"
      "hair drier,toothbrush",
      ',');
}

}  // namespace sightd
