#include "daemon/stage.h"

#include <utility>

namespace sightd {
namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// Refuses settings that don't fit the model, and returns its input's type if that is fixed.
std::optional<TensorType> check_fit(const StageSettings& settings, const ModelInfo& model) {
  const Preprocessor preprocessor(settings.preprocess, model.inputs[0]);
  const Size size = preprocessor.input_size();
  create_postprocessor(settings.postprocess, model, size);
  return size.empty() ? std::nullopt : std::optional(preprocessor.type_for(size));
}

}  // namespace

Stage::Stage(StageConfig config, host::Supervisor& supervisor)
    : config_(std::move(config)), model_(supervisor.model(config_.model)) {}

void Stage::set_up() try {
  host::Turn turn = model_.take_turn();
  backend_ = turn.placement.backend;
  const ModelInfo& info = model_.info();
  try {
    if (info.inputs.size() != 1) {
      refuse("it has {} inputs, but this version of sightd feeds only one", info.inputs.size());
    }
    StageSettings settings = settle(config_, info);
    if (const std::optional<TensorType> type = check_fit(settings, info)) {
      const OutputBuffer input{.type = *type};
      model_.prepare(std::move(turn), {&input, 1});
    }
    settings_ = std::move(settings);
  } catch (const Error& error) {
    throw error.within(config_.model.path);
  }
} catch (const Error& error) {
  throw config_.context.empty() ? error : error.within(config_.context);
}

void Stage::set_up_or_give_up() {
  while (!is_set_up()) {
    try {
      set_up();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kBadInput || model_.is_set_aside()) {
        throw;
      }
    }
  }
}

StageRunner::StageRunner(const Stage& stage)
    : model_(stage.model()),
      preprocessor_(stage.settings().preprocess, model_.info().inputs[0]),
      postprocessor_(create_postprocessor(stage.settings().postprocess, model_.info(),
                                          preprocessor_.input_size())) {
  const size_t bytes = preprocessor_.max_bytes();
  inputs_.allocate({&bytes, 1});
}

void StageRunner::begin(const Frame& frame) {
  outcome_ = {.error = frame.error};
  captured_ = frame.captured;
  if (!frame.error.empty()) {
    return;
  }
  const Clock::time_point start = Clock::now();
  try {
    OutputBuffer& input = inputs_.buffers()[0];
    input.type = preprocessor_.type_for(frame.image.size);
    mapping_ = preprocessor_.run(frame.image, input.memory);
  } catch (const std::exception& error) {
    outcome_.error = error.what();
  }
  outcome_.latency.preprocess = milliseconds_since(start);
}

Outcome StageRunner::finish(host::Turn turn) {
  const host::Placement placement = turn.placement;
  outcome_.backend = placement.backend;
  try {
    if (outcome_.error.empty()) {
      Clock::time_point start = Clock::now();
      model_.run(std::move(turn), inputs_, outputs_);
      outcome_.latency.infer = milliseconds_since(start);
      start = Clock::now();
      outcome_.result = decode(placement);
      outcome_.latency.postprocess = milliseconds_since(start);
    }
  } catch (const std::exception& error) {
    outcome_.error = error.what();
  }
  outcome_.latency.total = milliseconds_since(captured_);
  return std::move(outcome_);
}

Result StageRunner::decode(const host::Placement& placement) {
  views_.clear();
  for (const OutputBuffer& output : outputs_.buffers()) {
    views_.push_back(output.view());
  }
  try {
    Result result = postprocessor_->run(views_, mapping_);
    model_.report_success(placement);
    return result;
  } catch (const Error& error) {
    model_.report_failure(placement, error);
    throw;
  }
}

}  // namespace sightd
