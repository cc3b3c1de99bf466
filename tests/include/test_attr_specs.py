"""The header reads an attr's spec as TensorFlow does, so a build need not ask TensorFlow."""

import json

import pytest

from support.portable import CHECKS
from support.shell import run
from tf_build_ext._model import PUBLIC_HEADERS

pytestmark = pytest.mark.compiler

DEFAULTS = {
    "int": ["-9223372036854775808", "9223372036854775808", "1.0", "007", "+1", "0x10", ""],
    "int >= -2": ["0", "-3"],
    "float": [
        *("1", "-.5", "1.e3", "1E-45", "3.4028235e38", "0.1", "-inf", "nan", "1e+2", "1.5f"),
        *("1,5", "1e", "-0.0", "1e39", "00.5", "- 1", "+2", "Infinity"),
    ],
    "float >= 1": ["2"],
    "bool": ["true", "False", "1", "yes", "TRUE"],
    "string": [
        *("''", '"a\'b"', r"'\n\x41\101\\\''", r"'\u00e9'", "'é'", "'a", "a", r"'\377\0'"),
        *(r"'\q'", r"'\/'", r"'\udc80'", r"'\400'"),
    ],
    "{'a', \"b\",}": ["'b'", "'c'"],
    "type": ["DT_HALF", "DT_FLOAT16", "float", "DT_QUINT8", "1"],
    "numbertype": ["DT_QINT8", "DT_BOOL"],
    "quantizedtype": ["DT_QINT8", "DT_INT8"],
    "{realnumbertype, bool}": ["DT_BOOL", "DT_BFLOAT16", "DT_COMPLEX64", "DT_QINT8"],
    "{}": ["DT_BOOL"],
    "list(int)": ["[]", "[1, -2]", "1", "[1,]"],
    "list(int) >= 2": ["[1]", "[1, 2]"],
    "list(float)": ["[1, 2.5]"],
    "list({'a'})": ["['a']", "['a', 'b']"],
    "list(type)": ["[DT_BOOL]"],
    "shape": [
        *("{}", "{ dim { size: 2 } dim: { size: -1 name: 'n' } }", "{ unknown_rank: true }"),
        *("[1]", "{ dim { size: 1 }, dim { size: 2 } }", "{ dim: [{ size: 1 }, { size: 2 }] }"),
    ],
    "list(shape)": ["[{}, { dim { size: 0 } }]"],
    "tensor": [
        "{ dtype: DT_INT16 tensor_shape { dim { size: 3 } } int_val: [1, -2] }",
        "{ dcomplex_val: 1 dcomplex_val: -2.5 dtype: DT_COMPLEX128 }",
        r"{ dtype: DT_UINT8 tensor_shape { dim { size: 2 } } tensor_content: '\001\377' }",
        "{ dtype: DT_BOOL bool_val: true }",
    ],
}


def test_both_accept_the_same_specs_and_give_them_the_same_defaults(project):
    specs = [f"a: {kind} = {value}" for kind, values in DEFAULTS.items() for value in values]
    project.write("specs.json", json.dumps(specs))
    ops = (f'TFOP(Op{number}).Attr(R"~({spec})~");\n' for number, spec in enumerate(specs))
    source = project.write("op.cc", "#include <tf_build_ext/op.h>\n" + "".join(ops))
    run(
        "g++",
        "-std=c++17",
        "-shared",
        "-fPIC",
        f"-I{PUBLIC_HEADERS}",
        source,
        "-oops.so",
        cwd=project.root,
    )
    output = project.python((CHECKS / "compare_attrs.py").read_text())
    assert "differs" not in output, output
    assert "accepted 48" in output
