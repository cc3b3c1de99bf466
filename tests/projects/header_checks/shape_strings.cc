// Answers questions about the parser and the matcher, for tests/include/test_shape_strings.py.
//
// A question is a number of inputs, then each input's spec, rank and sizes, and then the spec of an
// output. Each of these ends with a NUL. The answer is the output's shape, or an error.
#include <tf_build_ext/op.h>

#include <iostream>
#include <vector>

using namespace tfop::detail;

std::string Read() {
  std::string field;
  std::getline(std::cin, field, '\0');
  return field;
}

std::string Answer(int inputs) {
  Op op;
  op.attrs = op.arena.New<AttrDef>(3);
  op.attrs[0].spec = "T: type";
  op.attrs[1].spec = "N: int";
  op.attrs[2].spec = "text: string";
  op.inputs = inputs;
  op.arguments = op.arena.New<Argument>(inputs + 1);
  std::vector<int> ranks(inputs);
  std::vector<std::vector<int64_t>> dims(inputs);
  for (int i = 0; i < inputs; ++i) {
    op.arguments[i].spec = op.arena.Copy(Read());
    ranks[i] = std::stoi(Read());
    for (int axis = 0; axis < ranks[i]; ++axis) dims[i].push_back(std::stoll(Read()));
  }
  op.arguments[inputs].spec = op.arena.Copy(Read());
  try {
    ParseOp(op);
    if (op.has_lists) return "a list";
    const Node node(op);
    ShapeContext frame(node);
    for (int i = 0; i < inputs; ++i) {
      frame.tensors[i].rank = ranks[i];
      frame.tensors[i].dims = dims[i].data();
    }
    frame.InferShapes(/*is_static=*/true);
    return ShapeText(frame.Outputs()[0].dims, frame.Outputs()[0].rank);
  } catch (const tfop::Error& error) {
    return std::string("error: ") + error.what();
  }
}

int main() {
  for (std::string inputs; !(inputs = Read()).empty();) {
    std::cout << Answer(std::stoi(inputs)) << '\0' << std::flush;
  }
}
