// A device's memory-mapped buffers, from the start of streaming to its end. For one thread at a
// time, though a buffer that was lent may be read and let go of by any.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "pipeline/source/v4l2/device.h"
#include "pipeline/source/v4l2/format.h"

namespace sightd::v4l2 {

struct Filled {
  uint32_t index = 0;
  bool damaged = false;
  Payload payload;
  std::chrono::steady_clock::time_point captured;  // Zero if the driver's clock isn't ours.
};

class Buffers {
 public:
  // Maps and queues the buffers, and starts streaming. `device` must outlive this.
  Buffers(const Device& device, int memory_planes);
  Buffers(const Buffers&) = delete;
  Buffers& operator=(const Buffers&) = delete;

  // Leaves nothing of the device mapped, or it could not be opened again. A buffer that is still
  // lent stays readable at its address, as a private copy.
  ~Buffers();

  // The oldest filled buffer, if there is one. It stays ours until the next recycle().
  std::optional<Filled> dequeue();

  // Keeps a dequeued buffer from the driver for as long as the result lives. Null if that would
  // leave the driver too few to fill.
  std::shared_ptr<const void> lend(uint32_t index);

  // Gives the driver every buffer that is neither queued nor lent.
  void recycle();

 private:
  struct Buffer;

  const Device& device_;
  int memory_planes_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
};

}  // namespace sightd::v4l2
