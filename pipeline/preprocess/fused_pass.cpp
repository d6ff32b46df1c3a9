#include "pipeline/preprocess/fused_pass.h"

#include <algorithm>

#include "pipeline/preprocess/color.h"

namespace sightd {
namespace {

Axis visible_part(int source, int scaled, int corner, int input) {
  return {source, scaled, std::max(-corner, 0), std::min(scaled, input)};
}

}  // namespace

FusedPass::FusedPass(const RowKernels& kernels, const PreprocessOptions& options,
                     const InputLayout& input, const Image& example)
    : kernels_(kernels),
      input_(input),
      example_(example),
      pixels_(layout_of(example.format)),
      mapping_(place_frame(options, example.size, input.size)),
      columns_(visible_part(example.size.width, mapping_.scaled.width, mapping_.left,
                            mapping_.input.width)),
      rows_(visible_part(example.size.height, mapping_.scaled.height, mapping_.top,
                         mapping_.input.height)),
      color_(make_color_transform(example, options, input.channels)) {
  for (int plane = 0; plane < pixels_.planes; ++plane) {
    down_[plane] = make_taps(options.filter, rows_, pixels_.component[plane].shift_y);
    blended_[plane].resize(pixels_.row_bytes(plane, example.size.width));
  }
  for (int index = 0; index < pixels_.components; ++index) {
    const Component& part = pixels_.component[index];
    across_[index] = group_by_lanes(make_taps(options.filter, columns_, part.shift_x), part.step);
  }
  const int room = mapping_.input.width + kRowLanes;
  components_.fill(std::vector<float>(room));
  for (int channel = 0; channel < input.channels; ++channel) {
    padding_[channel].assign(room, options.pad * color_.gain[channel] + color_.bias[channel]);
  }
  channels_ = padding_;
  interleaved_.resize(input.channels_last ? 3 * room : 0);
}

bool FusedPass::suits(const Image& image) const {
  return image.size == example_.size && image.format == example_.format &&
         image.matrix == example_.matrix && image.range == example_.range;
}

void FusedPass::run(const Image& image, std::byte* tensor) {
  for (int y = 0; y < mapping_.input.height; ++y) {
    const int row = y - std::max(mapping_.top, 0);
    if (row < 0 || row >= rows_.count) {
      store_row(padding_, y, tensor);
      continue;
    }
    resize_row(image, row);
    color_row();
    store_row(channels_, y, tensor);
  }
}

void FusedPass::resize_row(const Image& image, int row) {
  for (int plane = 0; plane < pixels_.planes; ++plane) {
    const Plane& source = image.planes[plane];
    const Taps& down = down_[plane];
    kernels_.blend_rows(source.data + down.starts[row] * source.stride, source.stride,
                        &down.weights[row * down.taps], down.taps,
                        static_cast<int>(blended_[plane].size()), blended_[plane].data());
  }
  for (int index = 0; index < pixels_.components; ++index) {
    const Component& part = pixels_.component[index];
    const Taps& across = across_[index];
    kernels_.resample(&blended_[part.plane][part.offset], part.step, across.starts.data(),
                      across.weights.data(), across.taps, columns_.count,
                      components_[index].data());
  }
}

void FusedPass::color_row() {
  const int left = std::max(mapping_.left, 0);
  const float* const from[] = {components_[0].data(), components_[1].data(), components_[2].data()};
  float* to[3] = {};
  for (int channel = 0; channel < input_.channels; ++channel) {
    to[channel] = &channels_[channel][left];
  }
  kernels_.transform(color_, from, columns_.count, to);
  // The last vector ran over into the padding.
  for (int channel = 0; channel < input_.channels; ++channel) {
    std::fill_n(to[channel] + columns_.count, kRowLanes, padding_[channel][0]);
  }
}

void FusedPass::store_row(const Rows& channels, int y, std::byte* tensor) {
  const auto store = input_.dtype == DType::kFloat32   ? kernels_.store_float32
                     : input_.dtype == DType::kFloat16 ? kernels_.store_float16
                                                       : kernels_.store_uint8;
  const int width = mapping_.input.width;
  const size_t row_bytes = width * size_of(input_.dtype);
  if (input_.channels_last && input_.channels == 3) {
    for (int x = 0; x < width; ++x) {
      interleaved_[3 * x] = channels[0][x];
      interleaved_[3 * x + 1] = channels[1][x];
      interleaved_[3 * x + 2] = channels[2][x];
    }
    store(interleaved_.data(), 3 * width, tensor + 3 * row_bytes * y);
    return;
  }
  for (int channel = 0; channel < input_.channels; ++channel) {
    store(channels[channel].data(), width,
          tensor + row_bytes * (channel * mapping_.input.height + y));
  }
}

}  // namespace sightd
