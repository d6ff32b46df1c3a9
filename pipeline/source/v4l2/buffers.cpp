#include "pipeline/source/v4l2/buffers.h"

#include <linux/videodev2.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace sightd::v4l2 {
namespace {

// Two for the driver, one in the slot, one being preprocessed, and one to spare.
constexpr uint32_t kBufferCount = 5;
constexpr int kKeptForDriver = 2;

// The argument of the buffer ioctls, with its planes, in either of V4L2's interfaces.
struct Descriptor {
  Descriptor(const Device& device, uint32_t index, int memory_planes)
      : multi_planar(device.multi_planar()) {
    buffer.type = device.buffer_type();
    buffer.memory = V4L2_MEMORY_MMAP;
    buffer.index = index;
    if (multi_planar) {
      buffer.m.planes = planes.data();
      buffer.length = memory_planes;
    }
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  v4l2_plane plane(int index) const {
    if (multi_planar) {
      return planes[index];
    }
    return {.bytesused = buffer.bytesused, .length = buffer.length, .m = {buffer.m.offset}};
  }

  bool multi_planar;
  v4l2_buffer buffer{};
  std::array<v4l2_plane, 3> planes{};
};

std::chrono::steady_clock::time_point time_of(const v4l2_buffer& buffer) {
  using std::chrono::steady_clock;
  const steady_clock::time_point time(std::chrono::seconds(buffer.timestamp.tv_sec) +
                                      std::chrono::microseconds(buffer.timestamp.tv_usec));
  const auto age = steady_clock::now() - time;
  const bool believable =
      (buffer.flags & V4L2_BUF_FLAG_TIMESTAMP_MASK) == V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC &&
      age.count() >= 0 && age < std::chrono::seconds(10);
  return believable ? time : steady_clock::time_point{};
}

// Swaps the driver's pages for a copy in one step, so that a thread that is reading sees no change.
void detach_from_device(std::span<uint8_t> memory) {
  void* const copy =
      ::mmap(nullptr, memory.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy == MAP_FAILED) {
    return;  // Then the device stays busy until the frame is let go of.
  }
  std::memcpy(copy, memory.data(), memory.size());
  if (::mremap(copy, memory.size(), memory.size(), MREMAP_MAYMOVE | MREMAP_FIXED, memory.data()) ==
      MAP_FAILED) {
    ::munmap(copy, memory.size());
  }
}

}  // namespace

struct Buffers::Buffer {
  Buffer() { planes.reserve(3); }
  ~Buffer() {
    for (const std::span<uint8_t> plane : planes) {
      ::munmap(plane.data(), plane.size());
    }
  }

  std::vector<std::span<uint8_t>> planes;
  bool queued = false;
  std::atomic<bool> lent = false;
};

Buffers::Buffers(const Device& device, int memory_planes)
    : device_(device), memory_planes_(memory_planes) {
  v4l2_requestbuffers request{
      .count = kBufferCount, .type = device.buffer_type(), .memory = V4L2_MEMORY_MMAP};
  device.call(VIDIOC_REQBUFS, &request, "get buffers from the camera");
  if (request.count == 0 || request.count > VIDEO_MAX_FRAME) {
    fail("the driver gave {} buffers", request.count);
  }
  for (uint32_t index = 0; index < request.count; ++index) {
    Descriptor descriptor(device, index, memory_planes);
    device.call(VIDIOC_QUERYBUF, &descriptor.buffer, "find the camera's buffers");
    Buffer& buffer = *buffers_.emplace_back(std::make_shared<Buffer>());
    for (int number = 0; number < memory_planes; ++number) {
      const v4l2_plane plane = descriptor.plane(number);
      // Some drivers refuse a mapping that can't be written.
      void* const memory = ::mmap(nullptr, plane.length, PROT_READ | PROT_WRITE, MAP_SHARED,
                                  device.fd(), plane.m.mem_offset);
      if (memory == MAP_FAILED) {
        fail_to("map the camera's buffers", errno);
      }
      buffer.planes.emplace_back(static_cast<uint8_t*>(memory), plane.length);
    }
  }
  recycle();
  uint32_t type = device.buffer_type();
  device.call(VIDIOC_STREAMON, &type, "start the camera");
}

Buffers::~Buffers() {
  uint32_t type = device_.buffer_type();
  device_.try_call(VIDIOC_STREAMOFF, &type);
  for (const std::shared_ptr<Buffer>& buffer : buffers_) {
    if (buffer->lent) {
      std::for_each(buffer->planes.begin(), buffer->planes.end(), detach_from_device);
    }
  }
}

std::optional<Filled> Buffers::dequeue() {
  Descriptor descriptor(device_, 0, memory_planes_);
  const int error = device_.try_call(VIDIOC_DQBUF, &descriptor.buffer);
  if (error == EAGAIN) {
    return std::nullopt;
  }
  if (error != 0) {
    fail_to("read from the camera", error);
  }
  Filled filled{.index = descriptor.buffer.index,
                .damaged = (descriptor.buffer.flags & V4L2_BUF_FLAG_ERROR) != 0,
                .captured = time_of(descriptor.buffer)};
  Buffer& buffer = *buffers_.at(filled.index);
  buffer.queued = false;
  for (int number = 0; number < memory_planes_; ++number) {
    const v4l2_plane plane = descriptor.plane(number);
    const std::span<const uint8_t> memory = buffer.planes[number];
    const size_t end = std::min<size_t>(plane.bytesused, memory.size());
    filled.payload[number] = memory.first(end).subspan(std::min<size_t>(plane.data_offset, end));
  }
  return filled;
}

std::shared_ptr<const void> Buffers::lend(uint32_t index) {
  const auto queued = std::count_if(buffers_.begin(), buffers_.end(),
                                    [](const auto& buffer) { return buffer->queued; });
  if (queued < kKeptForDriver) {
    return nullptr;
  }
  const std::shared_ptr<Buffer>& buffer = buffers_[index];
  buffer->lent = true;
  return {buffer.get(), [buffer](const void*) { buffer->lent = false; }};
}

void Buffers::recycle() {
  for (uint32_t index = 0; index < buffers_.size(); ++index) {
    Buffer& buffer = *buffers_[index];
    if (!buffer.queued && !buffer.lent) {
      Descriptor descriptor(device_, index, memory_planes_);
      device_.call(VIDIOC_QBUF, &descriptor.buffer, "return a buffer to the camera");
      buffer.queued = true;
    }
  }
}

}  // namespace sightd::v4l2
