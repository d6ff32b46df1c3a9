#include "plugins/host/supervisor/supervisor.h"

#include <csignal>

namespace sightd::host {

Supervisor::Supervisor(SupervisorOptions options, std::function<void()> on_change)
    : options_(std::move(options)), on_change_(std::move(on_change)) {
  // If our parent left this ignored, the kernel would reap workers, and their fates be lost.
  std::signal(SIGCHLD, SIG_DFL);
}

SupervisedModel& Supervisor::model(const ModelRequest& request) {
  const std::lock_guard lock(mutex_);
  for (const auto& model : models_) {
    if (model->request() == request) {
      return *model;
    }
  }
  return *models_.emplace_back(std::make_unique<SupervisedModel>(*this, models_.size(), request));
}

std::shared_ptr<Device> Supervisor::device(const BackendChoice& backend, int lanes) {
  const std::lock_guard lock(mutex_);
  if (stopping_) {
    fail("sightd is stopping");
  }
  std::shared_ptr<Device> device = devices_[backend].lock();
  if (!device) {
    device = std::make_shared<Device>(backend, options_, on_change_);
    devices_[backend] = device;
  }
  device->ensure_lanes(lanes);
  return device;
}

std::vector<std::shared_ptr<Device>> Supervisor::devices() const {
  std::vector<std::shared_ptr<Device>> living;
  const std::lock_guard lock(mutex_);
  for (const auto& entry : devices_) {
    if (std::shared_ptr<Device> device = entry.second.lock()) {
      living.push_back(std::move(device));
    }
  }
  return living;
}

std::vector<WorkerStatus> Supervisor::workers() const {
  std::vector<WorkerStatus> statuses;
  for (const auto& device : devices()) {
    statuses.push_back(device->status());
  }
  return statuses;
}

void Supervisor::stop() {
  std::vector<SupervisedModel*> models;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    for (const auto& model : models_) {
      models.push_back(model.get());
    }
  }
  // The models first, so that none counts its worker's end as a failure.
  for (SupervisedModel* model : models) {
    model->stop();
  }
  for (const auto& device : devices()) {
    device->stop();
  }
}

}  // namespace sightd::host
