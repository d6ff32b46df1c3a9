// Element types, shapes and tensors, as every layer of the project passes them around.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>

namespace sightd {

// Numbered as in ONNX, and in the plugin ABI.
enum class DType : int32_t {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
};

bool is_dtype(int32_t number);
size_t size_of(DType dtype);
const char* name_of(DType dtype);

float half_to_float(uint16_t bits);
uint16_t float_to_half(float value);  // Rounds to nearest, ties to even.

constexpr int kMaxRank = 8;
constexpr int64_t kFreeDimension = -1;  // In a model's description: the caller or the data decides.
constexpr int64_t kMaxTensorBytes = int64_t{1} << 30;

// Up to kMaxRank dimensions, held inline so that copying one never allocates.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const int64_t> dims);

  int rank() const { return rank_; }
  int64_t& operator[](int axis) { return dims_[axis]; }
  int64_t operator[](int axis) const { return dims_[axis]; }
  int64_t back() const { return dims_[rank_ - 1]; }
  const int64_t* begin() const { return dims_.data(); }
  const int64_t* end() const { return dims_.data() + rank_; }
  void push_back(int64_t dim);

  // False if any dimension is free.
  bool is_concrete() const;

  // The product of all dimensions, or of those in [first, last). Refuses a negative dimension,
  // and non-zero dimensions that multiply to more than kMaxTensorBytes.
  int64_t elements() const { return elements(0, rank_); }
  int64_t elements(int first, int last) const;

  bool operator==(const Shape& other) const;

 private:
  std::array<int64_t, kMaxRank> dims_{};
  int rank_ = 0;
};

// "1x3x416x416", with "?" for a free dimension and "scalar" for rank 0.
std::string to_string(const Shape& shape);

struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape;

  size_t bytes() const;  // Refuses more than kMaxTensorBytes.
  bool operator==(const TensorType&) const = default;
};

// "float32 1x3x416x416"
std::string to_string(const TensorType& type);

// Dense row-major elements that somebody else owns.
struct TensorView : TensorType {
  const void* data = nullptr;

  template <typename T>
  const T* as() const {
    return static_cast<const T*>(data);
  }

  // Element `index` of any type, for code that isn't hot.
  double value_at(int64_t index) const;
};

// Owns zero-initialised elements, aligned for any vector unit.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(const TensorType& type);
  explicit Tensor(const TensorView& source);  // Copies.

  const TensorType& type() const { return type_; }
  TensorView view() const { return {type_, data_.get()}; }
  void* data() { return data_.get(); }

  template <typename T>
  T* as() {
    return static_cast<T*>(data());
  }

  template <typename T>
  const T* as() const {
    return view().as<T>();
  }

 private:
  struct Free {
    void operator()(void* data) const;
  };

  TensorType type_;
  std::unique_ptr<void, Free> data_;
};

}  // namespace sightd
