// An op's variables while TensorFlow compiles it for XLA.
//
// The kernel of XlaCallModule takes only values. So for its run, each resource among the inputs
// stands for its value, and afterwards it is assigned the op's further output.
#pragma once

#include "call_module.h"
#include "unpromised.h"

TFOP_BEGIN_DETAIL

class XlaVariables {
 public:
  TFOP_COLD XlaVariables(tf::OpKernelContext* context, ShapeContext& call, tf::Status* status)
      : context_(context),
        call_(call),
        status_(status),
        originals_{call.arena.Uninitialized<Original>(call.op.variables), 0} {}
  XlaVariables(const XlaVariables&) = delete;
  TFOP_COLD ~XlaVariables() { Restore(); }

  // Gives the variables their shapes. It returns false if this TensorFlow lacks a function for
  // that.
  TFOP_COLD bool ReplaceByValues() {
    if (call_.op.variables == 0) return true;
    if (!functions_.Load()) return false;
    for (int i = 0; i < call_.Inputs().size; ++i) {
      TensorOrAttr& input = call_.tensors[i];
      if (!call_.IsVariable(input)) continue;
      unpromised::CompactShape shape = {};
      unpromised::XlaExpression value = {value.kIsXlaOp, input.dtype, {}};
      functions_.read(&xla_, i, input.dtype, &shape, &value.op).ThrowIfFailed(status_);
      unpromised::ReadShape(shape, input, call_.arena);
      if (shape.representation == 2) functions_.free_sizes(&shape);
      // While XLA compiles, a tensor's data is its expression.
      void* data = unpromised::for_kernels.data(unpromised::for_kernels.input(context_, i));
      auto* expression = static_cast<unpromised::XlaExpression*>(data);
      originals_[originals_.size++] = {i, expression, *expression};
      *expression = value;
    }
    return true;
  }

  TFOP_COLD void Assign(const CallModule& module) {
    const Span<Original> variables = originals_;
    Restore();
    for (int i = 0; i < variables.size; ++i) {
      const TensorOrAttr& variable = call_.tensors[variables[i].input];
      if (const auto* value =
              module.ResultOf(context_, call_.Outputs().size + i, variable, status_)) {
        functions_.assign(&xla_, variables[i].input, variable.dtype, value->op)
            .ThrowIfFailed(status_);
      } else if (variable.size) {
        Fail(Code::kUnimplemented, {"This TensorFlow's XLA does not let an op update a variable."});
      }
    }
  }

 private:
  struct Original {
    int input;
    unpromised::XlaExpression* place;
    unpromised::XlaExpression start;
  };

  TFOP_COLD void Restore() {
    for (; originals_.size; --originals_.size)
      *originals_.end()[-1].place = originals_.end()[-1].start;
  }

  tf::OpKernelContext* const context_;
  ShapeContext& call_;
  tf::Status* const status_;
  Span<Original> originals_;
  unpromised::ForXlaVariables functions_ = {};
  unpromised::ForXlaVariables::Context xla_ = {context_};
};

TFOP_END_DETAIL
