#include "plugins/graph/operators/math/matmul.h"

#include <algorithm>

#include "plugins/graph/operators/math/numbers.h"
#include "plugins/graph/operators/table.h"

namespace sightd::graph {
namespace {

Shape leading_axes(const Shape& shape) { return Shape(std::span(shape.begin(), shape.rank() - 2)); }

template <typename T>
void multiply(const MatrixProduct& sizes, const T* a, const T* b, T* out) {
  for (int64_t i = 0; i < sizes.rows; ++i, out += sizes.columns) {
    std::fill_n(out, sizes.columns, T{0});
    for (int64_t k = 0; k < sizes.depth; ++k) {
      const auto factor = wrapping(a[i * sizes.depth + k]);
      for (int64_t j = 0; j < sizes.columns; ++j) {
        out[j] = static_cast<T>(wrapping(out[j]) + factor * wrapping(b[k * sizes.columns + j]));
      }
    }
  }
}

Kernel matmul(const Call& call) {
  const DType dtype = call.input(1, call.input(0).dtype).dtype;
  const MatrixProduct sizes(call.shape(0), call.shape(1));
  return with_type(dtype, [&]<typename T>(T) -> Kernel {
    return {{{dtype, sizes.result}},
            [sizes](const Buffers& b) { sizes.run(b.in<T>(0), b.in<T>(1), b.out<T>()); }};
  });
}

Kernel gemm(const Call& call) {
  const Shape& a = call.float_shape(0, 2, 2);
  const Shape& b = call.float_shape(1, 2, 2);
  const int a_row = call.attributes().flag("transA") ? 1 : 0;
  const int b_row = call.attributes().flag("transB") ? 1 : 0;
  const MatrixProduct sizes({a[a_row], a[1 - a_row]}, {b[b_row], b[1 - b_row]});
  const Strides a_steps = dense_strides(a);
  const Strides b_steps = dense_strides(b);
  const Strides c_steps =
      call.has(2) ? broadcast_strides(call.float_shape(2), sizes.result) : Strides{};
  const float alpha = call.attributes().real("alpha", 1);
  const float beta = call.attributes().real("beta", 1);
  return {{{DType::kFloat32, sizes.result}}, [=](const Buffers& buffers) {
            const auto* c = buffers.in<float>(2);
            for (int64_t i = 0; i < sizes.rows; ++i) {
              for (int64_t j = 0; j < sizes.columns; ++j) {
                const float* row = buffers.in<float>(0) + i * a_steps[a_row];
                const float* column = buffers.in<float>(1) + j * b_steps[1 - b_row];
                float sum = 0;
                for (int64_t k = 0; k < sizes.depth; ++k) {
                  sum += row[k * a_steps[1 - a_row]] * column[k * b_steps[b_row]];
                }
                const float addend = c == nullptr ? 0 : c[i * c_steps[0] + j * c_steps[1]];
                buffers.out<float>()[i * sizes.columns + j] = alpha * sum + beta * addend;
              }
            }
          }};
}

}  // namespace

MatrixProduct::MatrixProduct(const Shape& a, const Shape& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    refuse("a scalar has no matrix product");
  }
  Shape ones;
  while (ones.rank() < std::max({a.rank(), b.rank(), 2})) {
    ones.push_back(1);
  }
  left = broadcast(ones, a);
  right = broadcast(ones, b.rank() == 1 ? Shape{b[0], 1} : b);
  rows = left[ones.rank() - 2];
  depth = left.back();
  columns = right.back();
  if (right[ones.rank() - 2] != depth) {
    refuse("matrices of {} and {} cannot be multiplied", to_string(a), to_string(b));
  }
  product = result = broadcast(leading_axes(left), leading_axes(right));
  product.push_back(rows);
  product.push_back(columns);
  if (a.rank() > 1) {
    result.push_back(rows);
  }
  if (b.rank() > 1) {
    result.push_back(columns);
  }
}

Walk MatrixProduct::batches() const {
  const Shape batch = leading_axes(product);
  return Walk(batch, {broadcast_strides(leading_axes(left), dense_strides(left), batch),
                      broadcast_strides(leading_axes(right), dense_strides(right), batch),
                      dense_strides(product)});
}

template <typename T>
void MatrixProduct::run(const T* a, const T* b, T* out) const {
  batches().for_each(
      [&](const Walk::Offsets& at) { multiply(*this, a + at[0], b + at[1], out + at[2]); });
}

template void MatrixProduct::run(const int32_t*, const int32_t*, int32_t*) const;

std::vector<Operator> matmul_operators() { return {{"Gemm", gemm}, {"MatMul", matmul}}; }

}  // namespace sightd::graph
