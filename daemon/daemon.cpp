#include "daemon/daemon.h"

#include <algorithm>
#include <csignal>
#include <future>

#include "base/log.h"
#include "daemon/messages/stdout_outlet.h"
#include "daemon/mqtt/mqtt_outlet.h"
#include "daemon/pipeline.h"
#include "daemon/system/machine.h"
#include "daemon/system/service.h"

namespace sightd {
namespace {

using namespace std::chrono_literals;

// After a signal, for a broker that doesn't answer.
constexpr auto kFlushTimeout = 2s;
// After a signal, for a thread that is stuck in a driver, a name lookup or a network disk.
constexpr auto kStopTimeout = 5s;
// Asked for again and again while the models load.
constexpr auto kStartExtension = 60s;

// Everything here runs on the loop's thread, unless it says otherwise.
class Daemon {
 public:
  explicit Daemon(const Config& config)
      : config_(config), identity_{config.device, random_id()}, supervisor_(config.worker, [this] {
          request_refresh();
        }) {
    for (const PipelineConfig& pipeline : config.pipelines) {
      pipelines_.push_back(std::make_unique<Pipeline>(pipeline, identity_, supervisor_,
                                                      [this] { request_refresh(); }));
    }
  }

  ~Daemon() { stop_work(); }

  int run() {
    loop_.on_signal(SIGTERM, [this] { stop(); });
    loop_.on_signal(SIGINT, [this] { stop(); });
    loop_.on_signal(SIGHUP, [] { log::warning("this version can't reload; restart it instead"); });
    feed_watchdog();
    extend_start();
    // Off the loop, so that a signal is answered even while a backend hangs.
    checking_ = std::async(std::launch::async, [this] { check_models(); });
    loop_.run();
    const std::vector<PipelineReport> all = reports();
    return std::any_of(all.begin(), all.end(), [](const auto& one) { return one.failed; }) ? 1 : 0;
  }

 private:
  // On a thread of its own.
  void check_models() {
    try {
      for (const auto& pipeline : pipelines_) {
        pipeline->check();
      }
      loop_.post([this] { start(); });
    } catch (...) {
      loop_.post([error = std::current_exception()] { std::rethrow_exception(error); });
    }
  }

  // Tuning may take many minutes. It is the workers' deadlines that end a start which hangs.
  void extend_start() {
    if (!stopping_) {
      service::extend_start(kStartExtension);
      start_timer_.start(1s, [this] { extend_start(); });
    }
  }

  void start() {
    start_timer_.cancel();
    if (stopping_) {
      return loop_.stop();
    }
    if (config_.mqtt) {
      outlet_ = std::make_unique<MqttOutlet>(loop_, *config_.mqtt, config_.device);
    } else {
      outlet_ = std::make_unique<StdoutOutlet>();
    }
    reporter_.emplace(identity_, *outlet_);
    refresh();
    for (const auto& pipeline : pipelines_) {
      pipeline->start(*outlet_);
    }
    schedule_health();
    service::notify_ready();
  }

  // From any thread.
  void request_refresh() {
    if (!refresh_requested_.exchange(true)) {
      loop_.post([this] {
        refresh_requested_ = false;
        refresh();
      });
    }
  }

  void refresh() {
    if (!reporter_ || closing_) {
      return;
    }
    if (std::any_of(pipelines_.begin(), pipelines_.end(),
                    [](const auto& pipeline) { return pipeline->was_aborted(); })) {
      stop();  // The service is then restarted, where it would else run on half blind.
    }
    const std::vector<PipelineReport> all = reports();
    reporter_->publish_changes(all, supervisor_.workers());
    if (std::all_of(all.begin(), all.end(),
                    [](const auto& one) { return one.status.state == PipelineState::kEnded; })) {
      closing_ = true;
      health_timer_.cancel();
      outlet_->close([this] { loop_.stop(); });
    }
  }

  std::vector<PipelineReport> reports() const {
    std::vector<PipelineReport> all;
    all.reserve(pipelines_.size());
    for (const auto& pipeline : pipelines_) {
      all.push_back(pipeline->report());
    }
    return all;
  }

  void schedule_health() {
    health_timer_.start(Reporter::kHealthInterval, [this] {
      reporter_->publish_periodic(reports(), supervisor_.workers());
      schedule_health();
    });
  }

  // It is fed while the loop turns and every pipeline and device answers, whatever the cameras and
  // the broker do. Workers have deadlines of their own.
  void feed_watchdog() {
    if (const auto interval = service::watchdog_interval()) {
      reports();
      supervisor_.workers();
      service::feed_watchdog();
      watchdog_timer_.start(*interval, [this] { feed_watchdog(); });
    }
  }

  void stop() {
    if (std::exchange(stopping_, true)) {
      return;
    }
    log::info("stopping");
    service::notify_stopping();
    std::thread([] {
      std::this_thread::sleep_for(kStopTimeout);
      log::error("a thread is stuck; exiting without it");
      std::_Exit(1);
    }).detach();
    flush_timer_.start(kFlushTimeout, [this] {
      log::warning("stopping without waiting any longer for the last messages to be delivered");
      loop_.stop();
    });
    stop_work();
  }

  void stop_work() {
    for (const auto& pipeline : pipelines_) {
      pipeline->stop();
    }
    supervisor_.stop();
    if (outlet_) {
      outlet_->stop_waiting();
    }
  }

  const Config& config_;
  const Identity identity_;
  std::atomic<bool> refresh_requested_ = false;
  bool stopping_ = false;
  bool closing_ = false;

  // Each may use those before it, until it is destroyed.
  EventLoop loop_;
  EventLoop::Timer start_timer_{loop_};
  EventLoop::Timer health_timer_{loop_};
  EventLoop::Timer watchdog_timer_{loop_};
  EventLoop::Timer flush_timer_{loop_};
  std::unique_ptr<Outlet> outlet_;
  std::optional<Reporter> reporter_;
  host::Supervisor supervisor_;
  std::vector<std::unique_ptr<Pipeline>> pipelines_;
  std::future<void> checking_;
};

}  // namespace

int run_daemon(const Config& config) { return Daemon(config).run(); }

}  // namespace sightd
