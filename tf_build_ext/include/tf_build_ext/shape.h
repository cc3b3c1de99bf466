// Dim and Shape: sizes that may be unknown, as they are while a graph is built.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>

#include "error.h"

TFOP_BEGIN_DETAIL

constexpr int64_t kUnknown = -1;  // a size or a rank

TFOP_COLD inline std::string ShapeText(const int64_t* dims, int rank, const char* comma = ", ") {
  if (rank == kUnknown) return "<unknown>";
  std::string text = "[";
  for (int axis = 0; axis < rank; ++axis) {
    if (axis) text += comma;
    dims[axis] == kUnknown ? void(text += '?') : AppendInteger(text, dims[axis]);
  }
  return text += ']';
}

inline bool ProductOverflows(int64_t a, int64_t b) {
#if defined(__GNUC__) || defined(__clang__)
  int64_t product;
  return __builtin_mul_overflow(a, b, &product);
#else
  return b != 0 && (a < 0 ? -a : a) > INT64_MAX / (b < 0 ? -b : b);
#endif
}

[[noreturn]] TFOP_COLD inline void NoSuchAxis(int axis, int rank) {
  Invalid({"There is no axis ", axis, " in a shape of rank ", rank, "."});
}

// Negative axes count from the end.
inline int AxisIndex(int axis, int rank) {
  if (axis < -rank || axis >= rank) NoSuchAxis(axis, rank);
  return axis < 0 ? axis + rank : axis;
}

TFOP_END_DETAIL
TFOP_BEGIN_NAMESPACE

// A size. Arithmetic on an unknown one gives an unknown one, and overflow fails the op.
class Dim {
 public:
  Dim() = default;  // unknown
  Dim(int64_t value) : value_(value), known_(true) {}
  template <class Real, class = std::enable_if_t<std::is_floating_point_v<Real>>>
  Dim(Real) {
    static_assert(detail::kNever<Real>,
                  "A size is an integer. Compute with its value(), and round the result.");
  }

  bool known() const { return known_; }

  // If the size is unknown, this ends the shape function, and its result counts as unknown.
  // Comparisons do that too. To keep more of a static shape, test known() first.
  int64_t value() const {
    if (!known_) throw detail::NotKnown();
    return value_;
  }

  TFOP_COLD std::string ToString() const { return known_ ? detail::Concat({value_}) : "?"; }

  friend Dim operator+(Dim a, Dim b) { return Compute(a, '+', b); }
  friend Dim operator-(Dim a, Dim b) { return Compute(a, '-', b); }
  friend Dim operator*(Dim a, Dim b) { return Compute(a, '*', b); }
  friend Dim operator/(Dim a, Dim b) { return Compute(a, '/', b); }
  friend Dim operator%(Dim a, Dim b) { return Compute(a, '%', b); }
  friend bool operator==(Dim a, Dim b) { return a.value() == b.value(); }
  friend bool operator!=(Dim a, Dim b) { return a.value() != b.value(); }
  friend bool operator<(Dim a, Dim b) { return a.value() < b.value(); }
  friend bool operator<=(Dim a, Dim b) { return a.value() <= b.value(); }
  friend bool operator>(Dim a, Dim b) { return a.value() > b.value(); }
  friend bool operator>=(Dim a, Dim b) { return a.value() >= b.value(); }

 private:
  static Dim Compute(Dim left, char operation, Dim right) {
    const int64_t a = left.value_, b = right.value_;
    if (operation == '*' && ((left.known_ && a == 0) || (right.known_ && b == 0))) return 0;
    if (!left.known_ || !right.known_) return {};
    const bool divisible = b != 0 && !(a == INT64_MIN && b == -1);
    if (operation == '+' && (b < 0 ? a >= INT64_MIN - b : a <= INT64_MAX - b)) return a + b;
    if (operation == '-' && (b < 0 ? a <= INT64_MAX + b : a >= INT64_MIN + b)) return a - b;
    if (operation == '*' && !detail::ProductOverflows(a, b)) return a * b;
    if (operation == '/' && divisible) return a / b;
    if (operation == '%' && divisible) return a % b;
    detail::Invalid({"The size ", a, " ", operation, " ", b, b ? " overflows." : " is undefined."});
  }

  int64_t value_ = 0;
  bool known_ = false;
};

// A list of sizes, as in Shape{batch, 3}. Shape{} is a scalar's.
class Shape {
 public:
  static constexpr int kMaxRank = 32;

  Shape() {}
  Shape(std::initializer_list<Dim> dims) {
    for (const Dim& size : dims) Append(size);
  }
  // -1 stands for an unknown size or rank.
  Shape(const int64_t* dims, int rank) : rank_(rank < 0 ? -1 : 0) {
    for (int axis = 0; axis < rank; ++axis) Append(ToDim(dims[axis]));
  }
  static Shape Unknown() { return Shape(nullptr, -1); }

  bool has_rank() const { return rank_ >= 0; }

  // If the rank is unknown, this ends the shape function, as Dim::value does.
  int rank() const {
    if (!has_rank()) throw detail::NotKnown();
    return rank_;
  }

  // Negative axes count from the end.
  Dim dim(int axis) const {
    return has_rank() ? ToDim(dims_[detail::AxisIndex(axis, rank_)]) : Dim();
  }

  // The number of elements.
  Dim size() const {
    Dim product = has_rank() ? Dim(1) : Dim();
    for (int axis = 0; axis < rank_; ++axis) product = product * dim(axis);
    return product;
  }

  // Returns a copy in which one size is replaced.
  Shape WithDim(int axis, Dim size) const {
    Shape copy = *this;
    if (has_rank()) copy.dims_[detail::AxisIndex(axis, rank_)] = FromDim(size);
    return copy;
  }

  Shape& Append(Dim size) {
    if (rank_ == kMaxRank) {
      detail::Fail(Code::kUnimplemented, {"A tfop::Shape has at most ", kMaxRank, " sizes."});
    }
    if (has_rank()) dims_[rank_++] = FromDim(size);
    return *this;
  }

  // Like those of sizes, these end the shape function where they meet something unknown.
  friend bool operator==(const Shape& a, const Shape& b) {
    bool equal = a.rank() == b.rank();
    for (int axis = 0; equal && axis < a.rank_; ++axis) equal = a.dim(axis) == b.dim(axis);
    return equal;
  }
  friend bool operator!=(const Shape& a, const Shape& b) { return !(a == b); }

  const int64_t* data() const { return dims_; }
  std::string ToString() const { return detail::ShapeText(dims_, rank_); }

 private:
  static Dim ToDim(int64_t size) { return size == detail::kUnknown ? Dim() : Dim(size); }

  static int64_t FromDim(Dim size) {
    if (!size.known()) return detail::kUnknown;
    if (size.value() < 0) detail::Invalid({"A size cannot be negative, got ", size.value(), "."});
    return size.value();
  }

  int rank_ = 0;
  int64_t dims_[kMaxRank] = {};
};

TFOP_END_NAMESPACE
