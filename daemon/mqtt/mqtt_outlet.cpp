#include "daemon/mqtt/mqtt_outlet.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "daemon/system/machine.h"

namespace sightd {
namespace {

using namespace std::chrono_literals;
using Clock = SendQueue::Clock;

constexpr Clock::duration kFirstPause = 250ms;
constexpr Clock::duration kLongestPause = 5s;

}  // namespace

MqttOutlet::MqttOutlet(EventLoop& loop, MqttOptions options, const std::string& device)
    : loop_(loop),
      options_(std::move(options)),
      root_(fmt::format("{}/{}/", options_.topic_prefix, device)),
      retry_(loop) {
  if (options_.client_id.empty()) {
    options_.client_id = root_ + machine_id();
    std::replace(options_.client_id.begin(), options_.client_id.end(), '/', '-');
  }
  queue_.set_state(root_ + "status", "online");
  connect();
}

void MqttOutlet::connect() {
  link_ = Link::kConnecting;
  try {
    // Each attempt has a new client, so that nothing stale is sent. It is made before the old one
    // goes, since destroying Paho's last client blocks until its threads have stopped.
    connection_ = std::make_unique<MqttConnection>(
        loop_, options_, MqttMessage{root_ + "status", "offline", true},
        MqttConnection::Handlers{[this] { on_connected(); }, [this] { on_confirmed(); },
                                 [this](const std::string& reason) { on_ended(reason); }});
    connection_->connect();
  } catch (const std::exception& error) {
    on_ended(error.what());
  }
}

void MqttOutlet::on_connected() {
  log::info("connected to the broker at {}:{}; publishing under {}", options_.host, options_.port,
            root_);
  link_ = Link::kUp;
  connected_at_ = Clock::now();
  last_failure_.clear();
  confirming_ = 0;
  {
    const std::lock_guard lock(mutex_);
    queue_.rewind(root_ + "status");
  }
  pump();
}

void MqttOutlet::on_confirmed() {
  {
    const std::lock_guard lock(mutex_);
    queue_.confirm(std::exchange(confirming_, 0));
    has_room_.notify_all();
  }
  pump();
}

void MqttOutlet::on_ended(const std::string& reason) {
  const Link was = std::exchange(link_, Link::kDown);
  if (was != Link::kLeaving) {
    if (std::exchange(last_failure_, reason) != reason) {
      log::warning("the broker at {}:{}: {}; retrying", options_.host, options_.port, reason);
    }
    // A broker that drops us at once, as for a second client of our id, gets the back-off too.
    const bool was_steady = was == Link::kUp && Clock::now() - connected_at_ > kLongestPause;
    pause_ = was_steady ? kFirstPause : std::clamp(2 * pause_, kFirstPause, kLongestPause);
    retry_.start(pause_, [this] { connect(); });
  }
  advance_close();
}

void MqttOutlet::publish(std::string topic, std::string payload, Delivery delivery) {
  std::unique_lock lock(mutex_);
  has_room_.wait(lock,
                 [&] { return delivery == Delivery::kFresh || !queue_.is_full() || stopping_; });
  queue_.push({root_ + topic, std::move(payload)}, delivery, Clock::now());
  if (!std::exchange(pump_posted_, true)) {
    loop_.post([this] { pump(); });
  }
}

void MqttOutlet::stop_waiting() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  has_room_.notify_all();
  loop_.post([this] { advance_close(); });
}

void MqttOutlet::set_state(const std::string& topic, std::string payload) {
  {
    const std::lock_guard lock(mutex_);
    queue_.set_state(root_ + topic, std::move(payload));
  }
  pump();
}

void MqttOutlet::pump() {
  {
    const std::lock_guard lock(mutex_);
    pump_posted_ = false;
    if (link_ != Link::kUp) {
      return;
    }
    while (const MqttMessage* message = queue_.send_next(Clock::now())) {
      connection_->publish(*message);
    }
    // Fresh messages are confirmed only to keep Paho's share small, so that can be rare.
    const bool urgent = queue_.has_lossless() || on_closed_;
    const size_t enough = urgent ? 1 : MqttConnection::kMaxUnconfirmed / 2;
    if (confirming_ == 0 && queue_.unconfirmed() >= enough) {
      confirming_ = queue_.unconfirmed();
      connection_->confirm();
    }
  }
  advance_close();
}

void MqttOutlet::close(std::function<void()> done) {
  on_closed_ = std::move(done);
  if (link_ == Link::kDown && counters().depth > 0) {
    log::info("the broker is out of reach, with {} messages left to send", counters().depth);
  }
  pump();
  advance_close();
}

// Flushes, says `offline`, flushes again and disconnects, one step at each call.
void MqttOutlet::advance_close() {
  if (!on_closed_) {
    return;
  }
  std::unique_lock lock(mutex_);
  const bool flushed = queue_.is_empty();
  const bool must_wait = queue_.has_lossless() && !stopping_;
  lock.unlock();

  if (link_ == Link::kDown && !must_wait) {
    retry_.cancel();
    std::exchange(on_closed_, nullptr)();
  } else if (link_ == Link::kUp && flushed && !std::exchange(said_offline_, true)) {
    set_state("status", "offline");
  } else if (link_ == Link::kUp && flushed) {
    link_ = Link::kLeaving;
    connection_->disconnect();
  }
}

OutletCounters MqttOutlet::counters() const {
  const std::lock_guard lock(mutex_);
  return queue_.counters();
}

}  // namespace sightd
