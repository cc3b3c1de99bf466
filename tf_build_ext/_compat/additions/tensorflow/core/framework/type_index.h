// name tensorflow::MakeTypeIndex: TypeIndex::Make
namespace tensorflow {
template <typename T>
TypeIndex MakeTypeIndex() {
  return TypeIndex::Make<T>();
}
}  // namespace tensorflow
