// The tensors that a kernel gets. They are views, which are valid until the kernel returns.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/call.h"
#include "dtype.h"
#include "shape.h"

// tf-build-ext defines this in a debug build.
#if defined(__SANITIZE_ADDRESS__) && !defined(TFOP_CHECK_BOUNDS)
#define TFOP_CHECK_BOUNDS
#endif

TFOP_BEGIN_DETAIL

// Device code cannot read the host's memory, so each tensor has a copy of its last sizes.
constexpr int kKeptSizes = 8;

TFOP_NOINLINE inline void CopyLastSizes(const TensorOrAttr& value, int64_t* from_end) {
  for (int i = 0; i < kKeptSizes; ++i)
    from_end[i] = i < value.rank ? value.dims[value.rank - 1 - i] : 1;
}

#if defined(TFOP_CHECK_BOUNDS)
[[noreturn]] TFOP_COLD inline void OutOfBounds(const int64_t* indices, int count,
                                               const int64_t* dims, int rank) {
  std::string text;
  for (int i = 0; i < count; ++i) text += Concat({i ? ", " : "", indices[i]});
  Fail(Code::kInternal,
       {"The index (", text, ") is outside a tensor of the shape ", ShapeText(dims, rank), "."});
}
#endif

TFOP_END_DETAIL

TFOP_BEGIN_NAMESPACE

struct LastSizes {
  int64_t from_end[detail::kKeptSizes];
};

// Elements in row-major order. Device code may take one by value.
template <class T>
class Tensor {
 public:
  explicit Tensor(const detail::TensorOrAttr& value)
      : data_(static_cast<T*>(value.data)),
        size_(value.size),
        dims_(value.dims),
        rank_(value.rank),
        dtype_(value.dtype) {
    detail::CopyLastSizes(value, last_.from_end);
  }

  TFOP_HOST_DEVICE T* data() const { return data_; }
  TFOP_HOST_DEVICE int64_t size() const { return size_; }
  TFOP_HOST_DEVICE T* begin() const { return data_; }
  TFOP_HOST_DEVICE T* end() const { return data_ + size_; }
  TFOP_HOST_DEVICE std::add_lvalue_reference_t<T> operator[](int64_t index) const {
    static_assert(!std::is_void_v<T>, "A tensor of void has no elements. Call As<T>() first.");
    return data_[index];
  }

  // There is an index for each of the last axes. The first also counts through any before its own.
  template <class... Rest>
  TFOP_PER_ELEMENT std::add_lvalue_reference_t<T> operator()(int64_t first, Rest... rest) const {
    static_assert(sizeof...(Rest) <= detail::kKeptSizes && (std::is_integral_v<Rest> && ...),
                  "A tensor takes up to 9 indices, which are integers.");
    [[maybe_unused]] int axis = sizeof...(Rest);
    int64_t flat = first;
    ((--axis, flat = flat * last_.from_end[axis] + rest), ...);
#if defined(TFOP_CHECK_BOUNDS)
    axis = sizeof...(Rest);
    if (((--axis, static_cast<uint64_t>(rest) >= static_cast<uint64_t>(last_.from_end[axis])) ||
         ...) ||
        flat < 0 || flat >= size_) {
#if defined(__CUDA_ARCH__)
      __trap();
#else
      const int64_t indices[] = {first, static_cast<int64_t>(rest)...};
      detail::OutOfBounds(indices, 1 + sizeof...(Rest), dims_, rank_);
#endif
    }
#endif
    return (*this)[flat];
  }

  TFOP_HOST_DEVICE int rank() const { return rank_; }

  // Negative axes count from the end.
  TFOP_HOST_DEVICE int64_t dim(int axis) const {
    const int from_end = axis < 0 ? -1 - axis : rank_ - 1 - axis;
    if (from_end >= 0 && from_end < rank_ && from_end < detail::kKeptSizes)
      return last_.from_end[from_end];
#if defined(__CUDA_ARCH__)
    __trap();
    return 0;
#else
    return dims_[detail::AxisIndex(axis, rank_)];
#endif
  }

  Shape shape() const { return Shape(dims_, rank_); }
  DType dtype() const { return dtype_; }
  // Strings own memory elsewhere, so a copy of their bytes would corrupt the heap.
  int64_t bytes() const {
    if (dtype_ == DType::kString) {
      detail::Fail(Code::kUnimplemented,
                   {"The kernel takes its tensors as bytes, which strings are not. Its author can "
                    "handle them with As<tfop::String>()."});
    }
    return size_ * detail::InfoOf(dtype_).bytes;
  }

  // Gives a tensor of void its type, and fails the op if the dtype is another.
  template <class U>
  auto As() const {
    Require(dtype_ == kDTypeOf<U>, "A tensor has the dtype ", detail::InfoOf(dtype_).name,
            ", but the kernel needs ", detail::InfoOf(kDTypeOf<U>).name, ".");
    void* data = const_cast<std::remove_const_t<T>*>(data_);
    using Element = std::conditional_t<std::is_const_v<T>, const U, U>;
    return Tensor<Element>({data, size_, dims_, rank_, dtype_, {}});
  }

  // A function that only reads can take a Tensor<const T>, and be given any tensor.
  template <class U, class = std::enable_if_t<std::is_same_v<const U, T> && !std::is_const_v<U>>>
  TFOP_HOST_DEVICE Tensor(const Tensor<U>& other)
      : data_(other.data_),
        size_(other.size_),
        dims_(other.dims_),
        rank_(other.rank_),
        dtype_(other.dtype_),
        last_(other.last_) {}

 private:
  template <class>
  friend class Tensor;

  T* data_;
  int64_t size_;
  const int64_t* dims_;
  int rank_;
  DType dtype_;
  LastSizes last_;
};

// An input, in the device's memory.
template <class T>
struct In : Tensor<const T> {
  using Tensor<const T>::Tensor;
};

// An output, allocated and not initialized.
template <class T>
struct Out : Tensor<T> {
  using Tensor<T>::Tensor;
};

// A variable, which holds its value and is updated in place.
template <class T>
struct InOut : Tensor<T> {
  using Tensor<T>::Tensor;
};

// These are in the host's memory, even for a GPU kernel. Copies that it queues may use them.
template <class T>
struct HostIn : Tensor<const T> {
  using Tensor<const T>::Tensor;
};
template <class T>
struct HostOut : Tensor<T> {
  using Tensor<T>::Tensor;
};

// The value of a tensor attr, in the host's memory.
template <class T>
struct TensorAttr : Tensor<const T> {
  using Tensor<const T>::Tensor;
};

// An output whose shape depends on values. The kernel must allocate it, once.
template <class T>
class DynamicOut {
 public:
  DynamicOut(detail::Call& call, detail::TensorOrAttr& value) : call_(&call), value_(&value) {}

  Out<T> Allocate(const Shape& shape) const {
    call_->AllocateDynamic(*value_, shape);
    return Out<T>(*value_);
  }

 private:
  detail::Call* call_;
  detail::TensorOrAttr* value_;
};

TFOP_END_NAMESPACE
