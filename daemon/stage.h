// Preprocess, inference and postprocess for one model.
#pragma once

#include <memory>
#include <optional>

#include "daemon/config/stage_config.h"
#include "daemon/messages/payloads.h"
#include "pipeline/preprocess/preprocessor.h"
#include "plugins/host/supervisor/supervisor.h"

namespace sightd {

// Once it is set up, any thread may use it.
class Stage {
 public:
  Stage(StageConfig config, host::Supervisor& supervisor);

  // Loads and prepares the model, and checks the settings against it. An Error of kind kBadInput
  // is the user's to mend; after any other it may be called again.
  void set_up();

  // Repeats set_up() until it succeeds, or the model is refused or set aside.
  void set_up_or_give_up();

  bool is_set_up() const { return settings_.has_value(); }
  const StageSettings& settings() const { return *settings_; }
  const std::string& backend() const { return backend_; }  // Where it was set up.
  host::SupervisedModel& model() const { return model_; }

 private:
  const StageConfig config_;
  host::SupervisedModel& model_;
  std::optional<StageSettings> settings_;
  std::string backend_;
};

// Takes one frame at a time through a stage that is set up. For one thread.
class StageRunner {
 public:
  explicit StageRunner(const Stage& stage);

  // Writes the frame into the worker's shared memory. A failure is kept for finish().
  void begin(const Frame& frame);

  // Infers on `turn`, gives the lane back, and decodes. A failure is in the outcome.
  Outcome finish(host::Turn turn);

 private:
  Result decode(const host::Placement& placement);

  host::SupervisedModel& model_;
  Preprocessor preprocessor_;
  std::unique_ptr<Postprocessor> postprocessor_;
  host::SharedTensors inputs_;
  host::SharedTensors outputs_;
  std::vector<TensorView> views_;

  // Of the frame in hand.
  Mapping mapping_;
  Outcome outcome_;
  std::chrono::steady_clock::time_point captured_;
};

}  // namespace sightd
