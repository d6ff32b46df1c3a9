// Where the daemon's messages go: a broker, or standard output. Topics are given without the
// "<topic_prefix>/<device>/" before them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace sightd {

enum class Delivery {
  kFresh,     // From a live source: better lost than late.
  kLossless,  // From a file: the sender waits for room.
};

struct OutletCounters {
  uint64_t depth = 0;  // Messages that are waiting, and lossless ones that are unconfirmed.
  uint64_t dropped = 0;
};

class Outlet {
 public:
  virtual ~Outlet() = default;

  // From any thread but the loop's. Throws if messages can never be delivered again.
  virtual void publish(std::string topic, std::string payload, Delivery delivery) = 0;

  // From any thread: publish() no longer waits.
  virtual void stop_waiting() = 0;

  // The rest are for the loop's thread.

  // Retains the latest payload of a topic.
  virtual void set_state(const std::string& topic, std::string payload) = 0;

  // Delivers what is left, says goodbye, and calls `done`. It may take for ever only if lossless
  // messages are left.
  virtual void close(std::function<void()> done) = 0;

  virtual OutletCounters counters() const = 0;
};

}  // namespace sightd
