// Static shapes, for TensorFlow's shape inference and for the generated package.
//
// A shape function on the C API cannot read attrs, and so not the lengths of lists either. Where
// those matter, the op's Python function calls tfop_infer_node and sets what is missing.
#pragma once

#include "c_api.h"
#include "node_def.h"
#include "routes.h"
#include "tf_build_ext/core/json.h"
#include "tf_build_ext/core/shape_context.h"

TFOP_BEGIN_DETAIL

TFOP_COLD inline void ReadStaticShape(tf::ShapeInferenceContext* context, ShapeContext& call,
                                      int index, tf::Status* status) {
  const tf::Owned<tf::ShapeHandle> shape(tf::api.NewShapeHandle(), tf::api.DeleteShapeHandle);
  const tf::Owned<tf::DimensionHandle> size(tf::api.NewDimensionHandle(),
                                            tf::api.DeleteDimensionHandle);
  tf::api.ShapeInferenceContextGetInput(context, index, shape, status);
  ThrowIfFailed(status);
  TensorOrAttr& input = call.tensors[index];
  input.rank = static_cast<int>(tf::api.ShapeInferenceContextRank(context, shape));
  int64_t* dims = call.arena.Uninitialized<int64_t>(input.rank < 0 ? 0 : input.rank);
  input.dims = dims;
  for (int axis = 0; axis < input.rank; ++axis) {
    tf::api.ShapeInferenceContextDim(context, shape, axis, size);
    dims[axis] = tf::api.DimensionHandleValue(size);
  }
}

TFOP_COLD inline void WriteStaticShape(tf::ShapeInferenceContext* context,
                                       const TensorOrAttr& output, int index, tf::Status* status) {
  const tf::Owned<tf::ShapeHandle> shape(tf::api.ShapeInferenceContextScalar(context),
                                         tf::api.DeleteShapeHandle);
  for (int axis = 0; axis < output.rank; ++axis) {
    const tf::Owned<tf::ShapeHandle> size(tf::api.ShapeInferenceContextVectorFromSize(
                                              context, static_cast<size_t>(output.dims[axis])),
                                          tf::api.DeleteShapeHandle);
    tf::api.ShapeInferenceContextConcatenateShapes(context, shape, size, shape, status);
    ThrowIfFailed(status);
  }
  tf::api.ShapeInferenceContextSetOutput(context, index, shape, status);
  ThrowIfFailed(status);
}

TFOP_COLD inline void SetStaticShapes(const char* name, void* first, void* second) {
  auto* const context = static_cast<tf::ShapeInferenceContext*>(first);
  auto* const status = static_cast<tf::Status*>(second);
  const Op& op = *FindOp(name);
  tf::api.ShapeInferenceContextSetUnknownShape(context, status);
  if (op.has_lists) return;
  try {
    const Node node(op);
    ShapeContext call(node);
    for (int i = 0; i < op.inputs; ++i) {
      if (!op.arguments[i].variable) ReadStaticShape(context, call, i, status);
    }
    InferStaticShapes(call);
    for (int i = 0; i < call.Outputs().size; ++i) {
      const TensorOrAttr& output = call.Outputs()[i];
      if (output.rank != kUnknown) WriteStaticShape(context, output, i, status);
    }
  } catch (...) {
    WithCurrentFailure(status);
  }
}

TFOP_END_DETAIL

// Returns JSON with the outputs' "shapes", or an "error". `shapes` has each input's rank and then
// its sizes, with -1 for an unknown one.
TFOP_EXPORT TFOP_COLD inline const char* tfop_infer_node(const char* node_def, size_t length,
                                                         const int64_t* shapes) {
  using namespace tfop::detail;
  Json answer, outputs;
  try {
    const Node node(*FindOp(OpNameIn({node_def, length})), {ReadNodeDef, {node_def, length}});
    ShapeContext call(node);
    for (TensorOrAttr& input : call.Inputs()) {
      input.rank = static_cast<int>(*shapes++);
      input.dims = shapes;
      if (input.rank > 0) shapes += input.rank;
    }
    InferStaticShapes(call);
    for (const TensorOrAttr& output : call.Outputs()) outputs.Add(Json::ShapeOf(output));
    answer.Set("shapes", outputs.List());
  } catch (...) {
    answer.Set("error", Json::Text(Report().text));
  }
  static thread_local std::string text;
  return (text = answer.Object()).c_str();
}
