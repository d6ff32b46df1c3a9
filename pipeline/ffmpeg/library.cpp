#include "pipeline/ffmpeg/library.h"

#include <cstdio>
#include <mutex>

#include "base/error.h"
#include "base/log.h"

namespace sightd::ffmpeg {
namespace {

void write_log(void* /*context*/, int level, const char* format, va_list arguments) {
  if (level > AV_LOG_WARNING || log::level() > log::Level::kDebug) {
    return;
  }
  char line[4096];
  const int length = std::vsnprintf(line, sizeof line, format, arguments);
  // A line that was cut could end in half a password, which scrubbing would miss.
  if (length > 0 && length < static_cast<int>(sizeof line)) {
    log::debug("FFmpeg: {}", std::string_view(line, length - (line[length - 1] == '\n' ? 1 : 0)));
  }
}

}  // namespace

std::string error_text(int code) {
  char text[AV_ERROR_MAX_STRING_SIZE] = {};
  av_strerror(code, text, sizeof text);
  return text;
}

void check(int code, std::string_view what) {
  if (code < 0) {
    fail("{}: {}", what, error_text(code));
  }
}

void capture_log() {
  static std::once_flag once;
  std::call_once(once, [] { av_log_set_callback(write_log); });
}

}  // namespace sightd::ffmpeg
