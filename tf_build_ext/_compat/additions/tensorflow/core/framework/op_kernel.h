// member OpKernel::IsLegacyScalar: TensorShapeUtils::IsScalar
bool IsLegacyScalar(const TensorShape& shape) const { return TensorShapeUtils::IsScalar(shape); }

// member OpKernel::IsLegacyVector: TensorShapeUtils::IsVector
bool IsLegacyVector(const TensorShape& shape) const { return TensorShapeUtils::IsVector(shape); }

// member OpKernel::MakeShape: tensor::MakeShape
absl::Status MakeShape(const Tensor& sizes, TensorShape* shape) const {
  if (sizes.dims() == 1 && sizes.dtype() == DT_INT32) {
    return TensorShapeUtils::MakeShape(sizes.flat<int32_t>().data(), sizes.NumElements(), shape);
  }
  if (sizes.dims() == 1 && sizes.dtype() == DT_INT64) {
    return TensorShapeUtils::MakeShape(sizes.flat<int64_t>().data(), sizes.NumElements(), shape);
  }
  return absl::InvalidArgumentError("A shape has to be a vector of int32 or int64.");
}

// member {OpKernelConstruction::allocate_persistent OpKernelContext::allocate_persistent}:
//   allocate_temp, with a Tensor that the kernel keeps
// A template, because PersistentTensor is defined further down.
template <typename Persistent, typename... Attributes>
absl::Status allocate_persistent(DataType type, const TensorShape& shape, Persistent* kept,
                                 Tensor** view, Attributes... attributes) {
  Tensor tensor;
  absl::Status status = allocate_temp(type, shape, &tensor, attributes...);
  if (!status.ok()) return status;
  *kept = Persistent(tensor);
  if (view != nullptr) *view = kept->AccessTensor(this);
  return status;
}

// name tensorflow::PersistentTensor: Tensor
namespace tensorflow {
class PersistentTensor {
 public:
  PersistentTensor() = default;
  explicit PersistentTensor(const Tensor& value) : value_(value) {}

  Tensor* AccessTensor(const void* /* context */) { return &value_; }
  bool IsInitialized() const { return value_.IsInitialized(); }
  int64_t NumElements() const { return value_.NumElements(); }
  int64_t AllocatedBytes() const { return value_.AllocatedBytes(); }

 private:
  Tensor value_;
};
}  // namespace tensorflow
