// Mistakes of a kernel's, none of which may end the process.
#include <tf_build_ext/op.h>

#include <vector>

TFOP(Fail).Input("sizes: int64[?]").Output("y: double[?, 1]").Attr("how: string");

void Fail(tfop::Cpu& cpu, tfop::In<int64_t> sizes, tfop::DynamicOut<double> y,
          std::string_view how) {
  tfop::Shape shape;
  for (const int64_t size : sizes) shape.Append(size);
  tfop::Require(how != "require", "got ", 1, ", ", 2.5, ", ", true, " and ", shape);
  tfop::Require(how != "nul", std::string_view("a\0b", 3), " and more");
  if (how == "error") throw tfop::Error(tfop::Code::kNotFound, "no ", how);
  if (how == "code zero") throw tfop::Error(tfop::Code{}, "not a success");
  if (how == "runtime_error") throw std::runtime_error("the text");
  if (how == "invalid_argument") throw std::invalid_argument("the text");
  if (how == "out_of_range") (void)std::vector<int>().at(1);
  if (how == "bad_alloc") throw std::bad_alloc();
  if (how == "int") throw 3;
  if (how == "bytes") throw std::runtime_error("caf\xe9 \xc3\xa9 \xed\xa0\x80 \xf0\x9f");
  if (how == "axis") (void)sizes.dim(1);
  if (how == "attr") (void)cpu.Attr<int>("how");
  if (how == "unknown") (void)tfop::Dim().value();
  if (how == "temp") cpu.Temp<double>(shape);
  if (how == "worker") {
    cpu.ParallelFor(64, 1e9, [](int64_t, int64_t end) { tfop::Require(end < 64, "in a loop"); });
  }
  if (how != "nothing") y.Allocate(shape);
  if (how == "twice") y.Allocate(shape);
}
TFOP_KERNEL(Fail, Fail);

// XLA can run this one. It fails unless its input is zero.
TFOP(Refuse).Input("x: int32[]").Output("y: int32[]").Attr("how: string");

TFOP_KERNEL(Refuse, [](tfop::Cpu& cpu, tfop::In<int32_t> x, tfop::Out<int32_t> y,
                       std::string_view how) {
  y[0] = 0;
  cpu.Temp<tfop::String>({2})[1] = "a text that is too long to be kept within a string element";
  if (x[0] == 0) return;
  tfop::Require(how != "require", "it is ", x[0]);
  if (how == "error") throw tfop::Error(tfop::Code::kNotFound, "caf\xe9");
  if (how == "temp") cpu.Temp<double>({int64_t{1} << 50});
  cpu.ParallelFor(64, 1e9, [](int64_t, int64_t) { throw std::runtime_error("in a loop"); });
});
