#include "tests/support/guarded_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

namespace sightd::test {

GuardedBuffer::GuardedBuffer(size_t bytes, Edge edge) {
  const size_t page = ::sysconf(_SC_PAGESIZE);
  const size_t inner = (bytes + page - 1) / page * page;
  void* start = ::mmap(nullptr, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    fail("cannot map {} bytes: {}", bytes, errno_text(errno));
  }
  mapping_ = {static_cast<std::byte*>(start), inner + 2 * page};
  ::mprotect(mapping_.data() + page, inner, PROT_READ | PROT_WRITE);
  usable_ = mapping_.subspan(edge == Edge::kFront ? page : page + inner - bytes, bytes);
}

GuardedBuffer::~GuardedBuffer() { ::munmap(mapping_.data(), mapping_.size()); }

}  // namespace sightd::test
