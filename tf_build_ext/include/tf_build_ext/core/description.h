// The library's description of itself. docs/reference/c-interface.md has the format.
#pragma once

#include <string>

#include "json.h"
#include "registry.h"

TFOP_BEGIN_DETAIL

TFOP_COLD inline std::string DescribeDTypes(uint32_t allowed) {
  Json names;
  for (int i = 1; i < kDTypeCount; ++i) {
    if (allowed & Bit(DType(i))) names.Add(Json::Text(kDTypes[i].name));
  }
  return names.List();
}

TFOP_COLD inline std::string DescribePattern(const Op& op, const Pattern& pattern) {
  Json terms;
  if (pattern.ellipsis) terms.Add(Json::Text("..."));
  for (const Term& term : pattern.terms) {
    terms.Add(term.symbol != kNone    ? Json::Text(op.symbols[term.symbol].name)
              : term.size == kUnknown ? Json::Text("?")
                                      : Concat({term.size}));
  }
  return pattern.text.empty() ? "null" : terms.List();
}

TFOP_COLD inline std::string DescribeArgument(const Op& op, const Argument& argument) {
  const int type = argument.type_attr, length = argument.length_attr;
  Json json;
  json.Set("name", Json::Text(argument.name));
  json.Set("spec", Json::Text(Concat({argument.spec, argument.pattern.text})));
  json.Set("dtypes", DescribeDTypes(type == kNone ? Bit(argument.dtype) : op.attrs[type].allowed));
  json.Set("type_attr", Json::TextOrNull(type == kNone ? "" : op.attrs[type].name));
  json.Set("length_attr", Json::TextOrNull(length == kNone ? "" : op.attrs[length].name));
  json.Set("is_list", argument.list);
  json.Set("shape", DescribePattern(op, argument.pattern));
  json.Set("has_shape_function", argument.shape_function.pointer != nullptr);
  json.Set("saved", argument.saved);
  json.Set("optional", argument.optional);
  json.Set("variable", argument.variable);
  return json.Object();
}

TFOP_COLD inline std::string DescribeAttr(const AttrDef& attr) {
  const char* kind = kAttrKinds[static_cast<int>(attr.kind)];
  Json json, choices;
  json.Set("name", Json::Text(attr.name));
  json.Set("spec", Json::Text(attr.spec));
  json.Set("kind", Json::Text(attr.list ? Concat({"list(", kind, ")"}) : kind));
  json.Set("is_inferred", attr.is_inferred);
  if (attr.has_default) json.Set("default", Json::Attr(attr, attr.default_value));
  if (attr.has_minimum) json.Set("minimum", attr.minimum);
  for (const TensorOrAttr& choice : attr.choices) choices.Add(Json::Text(TextOf(choice)));
  if (attr.choices.size) json.Set("allowed", choices.List());
  if (attr.kind == AttrKind::kType) json.Set("allowed", DescribeDTypes(attr.allowed));
  return json.Object();
}

TFOP_COLD inline std::string DescribeKernelOf(const Op& op, const Kernel& kernel) {
  Json json, types, on_host, dynamic, reuses;
  for (int i = 0; i < op.attrs.size; ++i) {
    const DType dtype = kernel.types[i];
    if (dtype != DType::kAny) types.Set(op.attrs[i].name, Json::Text(InfoOf(dtype).name));
  }
  for (int i = 0; i < op.arguments.size; ++i) {
    const Parameter& parameter = kernel.function.parameters[i];
    const std::string_view name = op.arguments[i].name;
    if (kernel.on_gpu && parameter.on_host) on_host.Add(Json::Text(name));
    if (parameter.dynamic) dynamic.Add(Json::Text(name));
    if (i < op.inputs || kernel.reuses[i] == kNone) continue;
    reuses.Set(name, Json::Text(op.arguments[kernel.reuses[i]].name));
  }
  json.Set("device", Json::Text(kernel.on_gpu ? "GPU" : "CPU"));
  json.Set("types", types.Object());
  json.Set("on_host", on_host.List());
  json.Set("dynamic", dynamic.List());
  json.Set("reuses", reuses.Object());
  return json.Object();
}

TFOP_COLD inline std::string DescribeOp(const Op& op) {
  Json json, inputs, outputs, attrs, kernels, obstacles;
  for (int i = 0; i < op.arguments.size; ++i) {
    (i < op.inputs ? inputs : outputs).Add(DescribeArgument(op, op.arguments[i]));
  }
  for (const AttrDef& attr : op.attrs) attrs.Add(DescribeAttr(attr));
  for (const Kernel* kernel = op.kernels; kernel; kernel = kernel->next) {
    kernels.Add(DescribeKernelOf(op, *kernel));
  }
  for (const Runtime* runtime = TheRegistry().runtimes; runtime; runtime = runtime->next) {
    obstacles.Set(runtime->name, Json::TextOrNull(FindObstacle(op, runtime->obstacle)));
  }
  json.Set("name", Json::Text(op.name));
  json.Set("doc", Json::Text(op.doc));
  json.Set("inputs", inputs.List());
  json.Set("outputs", outputs.List());
  json.Set("attrs", attrs.List());
  json.Set("kernels", kernels.List());
  json.Set("gradient", Json::TextOrNull(op.gradient));
  json.Set("stateful", op.stateful);
  json.Set("batched", op.batched);
  json.Set("shapes_need_attrs", op.shapes_need_attrs);
  json.Set("obstacles", obstacles.Object());
  return json.Object();
}

TFOP_COLD inline std::string DescribeLibrary() {
  const Registry& registry = TheRegistry();
  Json json, ops, mistakes, orphans, runtimes;
  for (const Addition* addition = registry.additions; addition; addition = addition->next) {
    if (!addition->kernel) ops.Set(addition->op->name, DescribeOp(*addition->op));
  }
  for (const Mistake* mistake = registry.mistakes; mistake; mistake = mistake->next) {
    mistakes.Add(Json::Text(mistake->message));
  }
  for (const Kernel* kernel = registry.waiting; kernel; kernel = kernel->next) {
    Json orphan;
    orphan.Set("op", Json::Text(kernel->op_name));
    orphan.Set("function", Json::Text(kernel->source));
    orphans.Add(orphan.Object());
  }
  for (const Runtime* runtime = registry.runtimes; runtime; runtime = runtime->next) {
    if (runtime->describe) runtimes.Set(runtime->name, runtime->describe());
  }
  json.Set("format", 1);
  json.Set("ops", ops.Object());
  json.Set("mistakes", mistakes.List());
  json.Set("kernels_without_op", orphans.List());
  json.Set("runtimes", runtimes.Object());
  return json.Object();
}

TFOP_END_DETAIL
