// Prints results as JSON lines. States are left to the log.
#pragma once

#include <atomic>
#include <mutex>

#include "daemon/messages/outlet.h"

namespace sightd {

class StdoutOutlet final : public Outlet {
 public:
  void publish(std::string topic, std::string payload, Delivery delivery) override;
  void stop_waiting() override { stopping_ = true; }
  void set_state(const std::string& /*topic*/, std::string /*payload*/) override {}
  void close(std::function<void()> done) override { done(); }
  OutletCounters counters() const override { return {}; }

 private:
  std::mutex mutex_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace sightd
