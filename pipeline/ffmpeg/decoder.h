// Turns packets into frames. For one thread at a time.
#pragma once

#include <optional>
#include <span>

#include "pipeline/ffmpeg/library.h"
#include "pipeline/frame.h"

namespace sightd::ffmpeg {

class Decoder {
 public:
  // `stream` may be null for a codec whose packets describe themselves.
  Decoder(AVCodecID id, const AVCodecParameters* stream);

  // FFmpeg's two calls, with its return codes. A null packet flushes.
  int send(const AVPacket* packet);
  int receive();

  // What receive() gave, and the same as a frame. That shares the decoder's buffer if our
  // preprocess reads its format, and is converted to RGB if not. Size and colours are each frame's
  // own, since streams change them.
  const AVFrame& received() const { return *received_; }
  Frame take();

  // Decodes one whole picture. Empty if it is damaged, cut short or over the limits.
  std::optional<Frame> decode_picture(std::span<const uint8_t> bytes);

 private:
  Owned<AVFrame> convert_to_rgb(const AVFrame& from);

  Owned<AVCodecContext> codec_;
  Owned<AVFrame> received_;
  Owned<SwsContext> scaler_;
};

}  // namespace sightd::ffmpeg
