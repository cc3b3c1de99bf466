// always
namespace tensorflow {
template <>
struct DataTypeToEnum<std::string> : DataTypeToEnum<tstring> {};
}  // namespace tensorflow
