// Publishes to a broker, and keeps trying to reach it for as long as it takes. Owns the `status`
// topic: `online`, and `offline` as the last will and at close().
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "daemon/messages/outlet.h"
#include "daemon/mqtt/connection.h"
#include "daemon/mqtt/send_queue.h"

namespace sightd {

class MqttOutlet final : public Outlet {
 public:
  // Starts connecting. It must not be destroyed while the loop runs.
  MqttOutlet(EventLoop& loop, MqttOptions options, const std::string& device);

  void publish(std::string topic, std::string payload, Delivery delivery) override;
  void stop_waiting() override;
  void set_state(const std::string& topic, std::string payload) override;
  void close(std::function<void()> done) override;
  OutletCounters counters() const override;

 private:
  enum class Link { kDown, kConnecting, kUp, kLeaving };

  void connect();
  void on_connected();
  void on_confirmed();
  void on_ended(const std::string& reason);
  void pump();
  void advance_close();

  EventLoop& loop_;
  MqttOptions options_;
  const std::string root_;  // "<topic_prefix>/<device>/"

  mutable std::mutex mutex_;  // Guards the next three.
  SendQueue queue_;
  bool stopping_ = false;
  bool pump_posted_ = false;
  std::condition_variable has_room_;

  std::unique_ptr<MqttConnection> connection_;
  Link link_ = Link::kDown;
  size_t confirming_ = 0;  // How many messages the pending confirmation covers.
  EventLoop::Timer retry_;
  SendQueue::Clock::duration pause_{};
  SendQueue::Clock::time_point connected_at_;
  std::string last_failure_;

  std::function<void()> on_closed_;
  bool said_offline_ = false;
};

}  // namespace sightd
