// One model with its preprocess and postprocess, as the user asked for them.
#pragma once

#include <string>
#include <vector>

#include "daemon/yaml/node.h"
#include "pipeline/postprocess/postprocessor.h"
#include "plugins/host/engine_options.h"
#include "plugins/host/supervisor/options.h"

namespace sightd {

struct StageConfig {
  std::string context;  // Goes before messages about it: "yard.yaml:4:3: pipelines.yard".
  host::ModelRequest model;

  // The keys of model.yaml with the user's laid over them. What they leave open depends on the
  // model, so they stay as they were written until settle() is called.
  yaml::Node preprocess;
  yaml::Node postprocess;
};

// Reads the `infer`, `preprocess` and `postprocess` of `section`, and the model.yaml beside the
// model. A catalogue model is looked for in `cache_dir`. `overrides` win over `infer`.
StageConfig read_stage(const yaml::Node& section, const std::string& cache_dir,
                       const EngineOptions& overrides);

// The same for a command line: a model, and assignments such as "postprocess.score=0.5".
StageConfig read_stage_flags(const std::string& model, const std::vector<std::string>& assignments,
                             const std::string& cache_dir, const EngineOptions& overrides);

// The postprocess type's usual values with the configured keys laid over them.
StageSettings settle(const StageConfig& config, const ModelInfo& model);

// A size written as "1280x720".
Size as_size(const yaml::Node& node);

}  // namespace sightd
