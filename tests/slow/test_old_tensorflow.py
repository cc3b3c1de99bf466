"""`tf-build-ext build --python`, for code that is pinned: part of `python tools/dev.py matrix`."""

import pytest

import environments
from support.shell import cli, run

pytestmark = pytest.mark.suite(name="matrix")

OP = """
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

using namespace tensorflow;

REGISTER_OP("Twice").Input("x: int32").Output("y: int32");

struct Twice : OpKernel {
  explicit Twice(OpKernelConstruction* context) : OpKernel(context) {}
  void Compute(OpKernelContext* context) override {
    Tensor* y = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, TensorShape({}), &y));
    y->scalar<int32>()() = 2 * context->input(0).scalar<int32>()();
  }
};
REGISTER_KERNEL_BUILDER(Name("Twice").Device(DEVICE_CPU), Twice);
"""
CALL = """
import tensorflow as tf
v1 = getattr(tf.compat, "v1", tf)
with tf.Graph().as_default():
    print("result", v1.Session().run(tf.load_op_library("./op.so").twice(21)))
"""


@pytest.mark.parametrize(
    ("version", "python"), [("2.4", "3.8"), ("2.3", "3.8"), ("1.15", "3.7"), ("1.4", "3.6")]
)
def test_old_tensorflow(tmp_path, version, python):
    prefix = environments.conda(f"tensorflow-{version}", f"python={python}", "pip")
    interpreter = environments.program(prefix)
    wanted = (f"tensorflow=={version}.*", "protobuf<3.20")
    run(interpreter, "-m", "pip", "install", "--quiet", "--prefer-binary", *wanted)
    (tmp_path / "op.cc").write_text(OP)
    log = cli("build", "op.cc", "-std=c++11", "-o", "op.so", "--python", interpreter, cwd=tmp_path)
    assert f"using TensorFlow {version}." in log
    assert "op loads, with Twice" in log
    assert "result 42" in run(interpreter, "-c", CALL, cwd=tmp_path)
