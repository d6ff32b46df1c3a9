// Downloads a catalogue model.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "daemon/catalogue/catalogue.h"

namespace sightd {

using Progress = std::function<void(int64_t received, int64_t total)>;

// Makes `folder` hold the entry's model.onnx, fetching it unless a good copy is there, and adds its
// model.yaml if that is missing. The model appears last, whole and checked, or not at all. It comes
// from $HF_ENDPOINT, or else huggingface.co. Returns whether it was fetched.
bool pull(const CatalogueEntry& entry, const std::string& folder, const Progress& progress);

}  // namespace sightd
