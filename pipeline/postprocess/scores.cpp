#include "pipeline/postprocess/scores.h"

#include <algorithm>
#include <cmath>

namespace sightd {

bool are_probabilities(std::span<const float> scores) {
  constexpr float kRounding = 1e-3F;
  int outside = 0;  // A count, so that the loop vectorises.
  for (const float score : scores) {
    outside += static_cast<int>(score < 0) + static_cast<int>(score > 1 + kRounding);
  }
  return outside == 0;
}

void softmax(std::span<float> scores) {
  const float largest = *std::max_element(scores.begin(), scores.end());
  double total = 0;
  for (float& score : scores) {
    score = std::exp(score - largest);
    total += score;
  }
  for (float& score : scores) {
    score = static_cast<float>(score / total);
  }
}

}  // namespace sightd
