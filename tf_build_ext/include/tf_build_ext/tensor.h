// The tensors that a kernel gets. They are views, which are valid until the kernel returns.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/call.h"
#include "dtype.h"
#include "shape.h"

TFOP_BEGIN_NAMESPACE

// Elements in row-major order. A CUDA kernel may take one by value, and use data(), size() and [].
template <class T>
class Tensor {
 public:
  explicit Tensor(const detail::TensorOrAttr& value)
      : data_(static_cast<T*>(value.data)),
        size_(value.size),
        dims_(value.dims),
        rank_(value.rank),
        dtype_(value.dtype) {}

  TFOP_HOST_DEVICE T* data() const { return data_; }
  TFOP_HOST_DEVICE int64_t size() const { return size_; }
  TFOP_HOST_DEVICE T* begin() const { return data_; }
  TFOP_HOST_DEVICE T* end() const { return data_ + size_; }
  TFOP_HOST_DEVICE std::add_lvalue_reference_t<T> operator[](int64_t index) const {
    static_assert(!std::is_void_v<T>, "A tensor of void has no elements. Call As<T>() first.");
    return data_[index];
  }

  int rank() const { return rank_; }
  // Negative axes count from the end.
  int64_t dim(int axis) const { return dims_[detail::AxisIndex(axis, rank_)]; }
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
        dtype_(other.dtype_) {}

 private:
  template <class>
  friend class Tensor;

  T* data_;
  int64_t size_;
  const int64_t* dims_;
  int rank_;
  DType dtype_;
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
