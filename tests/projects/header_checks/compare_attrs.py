"""Compares the header's reading of each spec in specs.json with TensorFlow's."""

import ctypes
import json
import os
from pathlib import Path

import numpy as np
import tensorflow as tf

NAMES = {"float16": "half", "float32": "float"}


def plain(kind, value):
    """Return one of an AttrValue's items as the description has it."""
    if kind == "type":
        name = tf.as_dtype(value).name
        return NAMES.get(name, name)
    if kind == "shape":
        return None if value.unknown_rank else tf.TensorShape(value).as_list()
    if kind == "tensor":
        array = tf.make_ndarray(value)
        content = plain("string", array.tobytes())
        return {"dtype": plain("type", value.dtype), "shape": list(array.shape), "bytes": content}
    return value.decode("utf-8", "surrogateescape") if kind == "string" else value


def comparable(kind, default):
    return np.float32(default).tobytes().hex() if "float" in kind else default


def read_by_tensorflow(spec):
    """TensorFlow aborts if it does not accept the spec."""
    api = ctypes.CDLL("libtensorflow_framework.so.2")
    api.TF_NewOpDefinitionBuilder.restype = api.TF_NewStatus.restype = ctypes.c_void_p
    builder = ctypes.c_void_p(api.TF_NewOpDefinitionBuilder(b"Op"))
    api.TF_OpDefinitionBuilderAddAttr(builder, spec.encode())
    api.TF_RegisterOpDefinition(builder, ctypes.c_void_p(api.TF_NewStatus()))
    (attr,) = tf.Graph().op_def_for_type("Op").attr
    ((_, value),) = attr.default_value.ListFields()
    if not attr.type.startswith("list"):
        return [attr.type, comparable(attr.type, plain(attr.type, value))]
    items = [plain(attr.type[5:-1], item) for _, field in value.ListFields() for item in field]
    return [attr.type, comparable(attr.type, items)]


def in_a_fork(function, argument):
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            os.close(2)
            os.write(writer, json.dumps(function(argument)).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as answer:
        return json.loads(answer.read() or "null")


def read_by_the_header(path):
    os.environ["_TFOP_DEFER"] = path
    describe = ctypes.CDLL(path).tfop_describe
    describe.restype = ctypes.c_char_p
    attrs = (op["attrs"][0] for op in json.loads(describe())["ops"].values())
    return {x["spec"]: [x["kind"], comparable(x["kind"], x["default"])] for x in attrs}


ours = read_by_the_header("./ops.so")
for spec in json.loads(Path("specs.json").read_text()):
    if (theirs := in_a_fork(read_by_tensorflow, spec)) != ours.get(spec):
        print("differs:", spec, "TensorFlow:", theirs, "the header:", ours.get(spec))
print("accepted", len(ours))
