// Each kind of attr. The op writes out the values that its kernel gets.
#include <tf_build_ext/op.h>

#include <sstream>
#include <vector>

using std::vector;

TFOP(ShowAttrs)
    .Output("text: string[]")
    .Attr("mode: {'same', 'valid'} = 'same'")
    .Attr("count: int >= -5 = 3")
    .Attr("rate: float = 0.5")
    .Attr("flag: bool = true")
    .Attr("dtype: type = DT_INT32")
    .Attr("shape: shape = { unknown_rank: true }")
    .Attr("words: list(string) = []")
    .Attr("sizes: list(int) >= 1 = [1, -2]")
    .Attr("rates: list(float) = []")
    .Attr("flags: list(bool) = []")
    .Attr("dtypes: list(type) >= 0 = []")
    .Attr("shapes: list(shape) = []");

void ShowAttrs(tfop::Cpu& cpu, tfop::Out<tfop::String> text, std::string_view mode, int8_t count,
               double rate, bool flag, const tfop::Shape& shape, const vector<std::string>& words,
               vector<int64_t> sizes, vector<float> rates, vector<bool> flags,
               vector<tfop::Shape> shapes) {
  std::ostringstream out;
  const auto show = [&](const char* name, const auto& values) {
    out << "\n" << name << "=";
    for (const auto& value : values) out << value << ",";
  };
  out << "mode=" << mode << "\ncount=" << +count << "\nrate=" << rate << "\nflag=" << flag
      << "\ndtype=" << static_cast<int>(cpu.Attr<tfop::DType>("dtype"))
      << "\nshape=" << shape.ToString();
  show("words", words);
  show("sizes", sizes);
  show("rates", rates);
  show("flags", flags);
  out << "\ndtypes=";
  for (auto dtype : cpu.Attr<vector<tfop::DType>>("dtypes")) out << static_cast<int>(dtype) << ",";
  out << "\nshapes=";
  for (const auto& item : shapes) out << item.ToString();
  text[0] = out.str();
}
TFOP_KERNEL(ShowAttrs, ShowAttrs);

TFOP(ShowTensors)
    .Output("text: string[]")
    .Attr("table: tensor = { dtype: DT_INT64 tensor_shape { dim { size: 3 } } int64_val: 7 }")
    .Attr("tables: list(tensor) = []");

void ShowTensors(tfop::Cpu&, tfop::Out<tfop::String> text, tfop::TensorAttr<int64_t> table,
                 vector<tfop::TensorAttr<float>> tables) {
  std::ostringstream out;
  for (const int64_t value : table) out << value << ",";
  for (const auto& item : tables) out << item.shape().ToString() << item[item.size() - 1];
  text[0] = out.str();
}
TFOP_KERNEL(ShowTensors, ShowTensors);

TFOP(FunctionName).Output("text: string[]").Attr("f: func");

TFOP_KERNEL(FunctionName,
            [](tfop::Cpu&, tfop::Out<tfop::String> text, std::string_view f) { text[0] = f; });

// TensorFlow's generated functions would pass other values than these.
TFOP(AwkwardDefaults)
    .Output("text: string[]")
    .Attr("word: string = 'é'")
    .Attr("words: list(string) = ['a', '\\377']")
    .Attr("rate: float = 0.123456789")
    .Attr("shape: shape = { dim { size: -1 } dim { size: 3 } }");

TFOP_KERNEL(AwkwardDefaults, [](tfop::Cpu&, tfop::Out<tfop::String> text, std::string word,
                                vector<std::string> words, float rate, tfop::Shape shape) {
  text[0] = word + words.at(1) + (rate == 0.123456789f ? " exact " : " other ") + shape.ToString();
});
