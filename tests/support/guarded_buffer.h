// Memory that borders on an inaccessible page, so that a kernel which strays by one byte crashes.
// Unlike AddressSanitizer, this also works under emulation and sees masked vector accesses.
#pragma once

#include <cstddef>
#include <span>

namespace sightd::test {

class GuardedBuffer {
 public:
  enum class Edge { kFront, kBack };  // Which end touches its guard page.

  GuardedBuffer(size_t bytes, Edge edge);
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  std::span<std::byte> bytes() const { return usable_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> usable_;
};

}  // namespace sightd::test
