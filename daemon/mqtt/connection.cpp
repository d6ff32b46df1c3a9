#include "daemon/mqtt/connection.h"

#include <fmt/core.h>
#include <mqtt/async_client.h>

#include <mutex>
#include <utility>

#include "daemon/messages/payloads.h"

namespace sightd {
namespace {

constexpr int kConnectTimeoutSeconds = 10;

std::string describe_refusal(int code, const MqttOptions& options) {
  switch (code) {  // CONNACK's return codes.
    case 1:
      return "it doesn't speak MQTT 3.1.1";
    case 2:
      return "it refused the client id; set mqtt.client_id";
    case 3:
      return "it says that it is unavailable";
    case 4:
    case 5:
      return "it refused the username or password";
    default:
      break;
  }
  if (!options.tls) {
    return "no answer; check that it is running, and its name and port";
  }
  // Paho doesn't say which. A board without a clock starts with a date at which none is valid.
  return fmt::format(
      "no answer, or its certificate is not from a trusted authority (mqtt.ca_file), not for the "
      "name {}, or not valid at this machine's date, {}",
      options.host, to_timestamp(std::chrono::system_clock::now()).substr(0, 10));
}

mqtt::connect_options to_connect_options(const MqttOptions& options, const MqttMessage& will) {
  mqtt::connect_options result;
  result.set_mqtt_version(MQTTVERSION_3_1_1);
  result.set_clean_session(true);
  result.set_keep_alive_interval(options.keepalive);
  result.set_connect_timeout(kConnectTimeoutSeconds);
  result.set_will(mqtt::will_options(mqtt::message(will.topic, will.payload, 1, will.retained)));
  if (!options.username.empty()) {
    result.set_user_name(options.username);
  }
  if (!options.password.empty()) {
    result.set_password(options.password);
  }
  if (options.tls) {
    mqtt::ssl_options ssl;
    ssl.set_enable_server_cert_auth(true);
    ssl.set_verify(true);  // Without it, a certificate for any host will do.
    if (!options.ca_file.empty()) {
      ssl.set_trust_store(options.ca_file);  // Unlike a CA path, this survives being copied.
    }
    result.set_ssl(ssl);
  }
  return result;
}

}  // namespace

// Paho calls back on its own threads, where waiting or throwing is fatal, so its callbacks only
// post to the loop.
class MqttConnection::Client final : public mqtt::iaction_listener,
                                     public std::enable_shared_from_this<Client> {
 public:
  Client(EventLoop& loop, const MqttOptions& options, const MqttMessage& will, Handlers handlers)
      : loop_(&loop),
        options_(options),
        will_(will),
        handlers_(std::move(handlers)),
        paho_(fmt::format("{}://{}:{}", options.tls ? "ssl" : "tcp", options.host, options.port),
              options.client_id) {}

  void connect() {
    attempt([this] {
      paho_.set_connection_lost_handler(
          [this](const std::string&) { post([this] { end("the connection was lost"); }); });
      paho_.connect(to_connect_options(options_, will_), nullptr, *this);
      connecting_ = true;
    });
  }

  void publish(const MqttMessage& message) {
    attempt([&] {
      paho_.publish(message.topic, message.payload.data(), message.payload.size(),
                    message.retained ? 1 : 0, message.retained);
    });
  }

  // QoS 0 has no acknowledgement. But a broker must answer any UNSUBSCRIBE, and it reads in order.
  void confirm() {
    attempt([this] { paho_.unsubscribe(will_.topic, nullptr, *this); });
  }

  void disconnect() {
    attempt([this] { paho_.disconnect(0, nullptr, *this); });
  }

  // Returns false if Paho may be looking up a name, in which case destroying it would block.
  bool detach() {
    const std::lock_guard lock(mutex_);
    loop_ = nullptr;
    ended_ = true;
    return !connecting_;
  }

 private:
  void on_success(const mqtt::token& token) override {
    post([this, type = token.get_type()] {
      connecting_ = false;
      if (type == mqtt::token::CONNECT) {
        handlers_.on_connected();
      } else if (type == mqtt::token::UNSUBSCRIBE) {
        handlers_.on_confirmed();
      } else {
        end("disconnected");
      }
    });
  }

  void on_failure(const mqtt::token& token) override {
    post([this, code = token.get_return_code()] {
      end(std::exchange(connecting_, false) ? describe_refusal(code, options_)
                                            : "the connection was lost");
    });
  }

  template <typename Call>
  void attempt(Call call) {
    try {
      call();
    } catch (const mqtt::exception& error) {
      post([this, reason = std::string(error.what())] { end(reason); });
    }
  }

  void post(std::function<void()> call) {
    const std::lock_guard lock(mutex_);
    if (loop_ != nullptr) {
      loop_->post([weak = weak_from_this(), call = std::move(call)] {
        if (const auto self = weak.lock(); self && !self->ended_) {
          call();
        }
      });
    }
  }

  void end(const std::string& reason) {
    ended_ = true;
    handlers_.on_ended(reason);
  }

  std::mutex mutex_;
  EventLoop* loop_;  // Null once detached.
  const MqttOptions options_;
  const MqttMessage will_;
  const Handlers handlers_;
  bool connecting_ = false;
  bool ended_ = false;
  mqtt::async_client paho_;  // Last, since it may call back while it is destroyed.
};

MqttConnection::MqttConnection(EventLoop& loop, const MqttOptions& options, const MqttMessage& will,
                               Handlers handlers)
    : client_(std::make_shared<Client>(loop, options, will, std::move(handlers))) {}

MqttConnection::~MqttConnection() {
  if (!client_->detach()) {
    // This happens only as the daemon exits, which must not wait for a name server.
    [[maybe_unused]] static const auto* const never_destroyed =
        new (std::nothrow) std::shared_ptr<Client>(client_);
  }
}

void MqttConnection::connect() { client_->connect(); }

void MqttConnection::publish(const MqttMessage& message) { client_->publish(message); }

void MqttConnection::confirm() { client_->confirm(); }

void MqttConnection::disconnect() { client_->disconnect(); }

}  // namespace sightd
