// Decides where each value of an optimised graph lives.
//
// Values live inside one another where they can: a reshape or slice is a view of its input, and
// the inputs of a concatenation are written straight into its output. What is left shares one arena
// by lifetime. The graph's inputs and outputs stay in the caller's memory.
#pragma once

#include "plugins/graph/ir/graph.h"

namespace sightd::graph {

constexpr size_t kArenaAlignment = 64;

struct Placement {
  enum class Space { kArena, kInput, kOutput, kConstant };

  Space space = Space::kArena;
  int index = 0;      // Of the graph's input or output, or the constant's ValueId.
  size_t offset = 0;  // In bytes.

  // The elements from one row (a run along the last axis) to the next. It can exceed the row's
  // length only for the operands of Conv, Pool, Resize, Binary, Activate, Interleave and Copy, and
  // never for a planar input.
  int64_t row_stride = 0;
};

struct MemoryPlan {
  Graph graph;  // With a Copy for each Reshape, Transpose, Slice or Concat input that isn't free.
  std::vector<Placement> placements;  // For each value that a node touches.
  size_t arena_bytes = 0;

  Strides strides(ValueId id) const;
};

// No node's output overlaps its inputs. Refuses an arena over kMaxTensorBytes.
MemoryPlan plan_memory(Graph graph);

}  // namespace sightd::graph
