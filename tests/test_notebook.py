"""Editing an op in a real IPython kernel."""

import sys
import textwrap

import pytest
from jupyter_client.manager import start_new_kernel

from support.projects import Project, compiled
from support.shell import environment
from tf_build_ext._reloading import _own_name

pytestmark = pytest.mark.compiler

DEFINE = '''
import numpy as np, tensorflow as tf, tf_build_ext

def scale(factor, slope=1, attr="", parameter=""):
    return tf_build_ext.load_inline("cell", f"""
        #include <tf_build_ext/op.h>
        TFOP(Scale).Input("x: float[...]").Output("y: float[...]"){attr}.Gradient("ScaleGrad");
        TFOP(ScaleGrad).Input("x: float[...]").Input("dy: float[...]").Output("dx: float[...]");
        TFOP_KERNEL(Scale, [](tfop::Cpu&, tfop::In<float> x, tfop::Out<float> y{parameter}) {{
          for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] * {factor};
        }});
        TFOP_KERNEL(ScaleGrad,
                    [](tfop::Cpu&, tfop::In<float>, tfop::In<float> dy, tfop::Out<float> dx) {{
          for (int64_t i = 0; i < dy.size(); ++i) dx[i] = dy[i] * {slope};
        }});
    """, stable_abi=True)

def with_attr(factor):
    return scale(factor, 9, '.Attr("by: float = 10")', ", float by")

def ones(factor):
    return tf_build_ext.load_inline("ones", f"""
        #include <tf_build_ext/op.h>
        TFOP(Ones).Input("x: float[n]").Output("y: float[m]", [](tfop::Shape x) {{
          return tfop::Shape{{x.dim(0) * {factor}}};
        }});
        TFOP_KERNEL(Ones, [](tfop::Cpu&, tfop::In<float>, tfop::Out<float> y) {{
          for (float& item : y) item = 1;
        }});
    """, stable_abi=True)

one = tf.ones([2])

def results(ops):
    """The op eagerly, in a graph and under XLA, and then its gradient."""
    calls = [ops.scale]
    calls += [tf.function(lambda x: ops.scale(x), jit_compile=j) for j in (False, True)]
    with tf.GradientTape() as tape:
        tape.watch(one)
        y = ops.Scale(x=one)
    return [float(y[0]) for y in (*(call(one) for call in calls), tape.gradient(y, one))]

def save(ops, folder):
    model = tf.Module()
    model.f = tf.function(lambda x: ops.scale(x), input_signature=[tf.TensorSpec([None])])
    tf.saved_model.save(model, folder)
'''


@pytest.fixture
def cell(tmp_path):
    """Run code in one kernel, and return what it printed."""
    python = {"PATH": f"{sys.prefix}/bin:{environment()['PATH']}"}
    manager, client = start_new_kernel(cwd=str(tmp_path), env=environment(python))

    def execute(code):
        printed = []
        reply = client.execute_interactive(
            textwrap.dedent(code),
            timeout=300,
            output_hook=lambda message: printed.append(message["content"].get("text", "")),
        )["content"]
        assert reply["status"] == "ok", "\n".join([*printed, *reply["traceback"]])
        return "".join(printed)

    yield execute
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.mark.long
def test_a_portable_op_is_edited_given_another_signature_and_taken_back(cell, tmp_path):
    cell(DEFINE)
    cell("""
        first = scale(2)
        assert results(first) == [2, 2, 2, 1]
        traced = [tf.function(lambda x: first.scale(x), jit_compile=j) for j in (False, True)]
        traced.append(tf.function(lambda x: first.scale([1.0, 1.0])))
        assert [f(one)[0] for f in traced] == [2, 2, 2]
    """)
    output = cell("""
        ops = scale(3, slope=5)
        assert results(ops) == results(first) == [3, 3, 3, 5]
        assert [f(one)[0] for f in traced] == [3, 3, 3]
        save(ops, "edited")
    """)
    assert "signature" not in output
    output = cell("""
        ops = with_attr("by")
        assert results(ops) == [10, 10, 10, 9]
        assert ops.scale(one, by=7)[0] == 7 and ops.xla_ops == {"Scale", "ScaleGrad"}
        assert [f(one)[0] for f in traced] == [3, 3, 3]
        assert results(first) == [3, 3, 3, 5]  # The gradient stays with its op.
        assert tf.vectorized_map(ops.scale, one)[0] == 10
        save(ops, "signed")
    """)
    assert "the signature of Scale has changed" in output
    output = cell("""
        assert scale(2) is first and results(first) == [2, 2, 2, 1]
        assert [f(one)[0] for f in traced] == [2, 2, 2]
    """)
    assert compiled(output) == []

    cell("""
        import shutil
        tf.load_op_library(shutil.copy(first.library_path, "./copy.so"))
        assert results(first) == [2, 2, 2, 1]
    """)
    output = cell("""
        short = ones(1)
        sum_and_size = tf.function(lambda x: [f(short.ones(x)) for f in (tf.reduce_sum, tf.size)])
        assert np.array(sum_and_size(one)).tolist() == [2, 2]
        assert ones(2).ones(one).shape == [4]
        assert np.array(sum_and_size(one)).tolist() == [2, 2]
        assert ones(1).ones(one).shape == [2]
    """)
    assert ("a shape function now gives" in output, "`load` of this" in output) == (True, False)

    cell("""
        import multiprocessing
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert [pool.apply(scale(*n).scale, [1.0]) for n in [(2,), (3, 5), (2,)]] == [2, 3, 2]
    """)

    fresh = Project(tmp_path)
    fresh.python(f"{DEFINE}\nwith_attr('by')\nassert tf.saved_model.load('signed').f(one)[0] == 10")
    path = cell("print(scale(3, slope=5).library_path)").strip()
    fresh.python(f"""
        import tensorflow as tf
        tf.load_op_library({path!r})
        assert tf.saved_model.load("edited").f([1.0]) == 3
    """)


def test_an_edited_classic_op_is_refused_before_it_compiles(project):
    # This stands for TensorFlow's macro, whose header would take ten seconds to compile.
    project.write("op.h", (project.root / "op.cc").read_text().rpartition("QUICK_OP(")[0])
    project.write(
        "op.cc",
        '#include "op.h"\n#define REGISTER_OP(name) QUICK_OP(name, 1)\n'
        'const char* no_comment = "//"; REGISTER_OP("Answer");\n',
    )
    output = project.python("""
        import pathlib, pytest
        from tf_build_ext import BuildError, load

        assert load("cell", ["op.cc"]) is load("cell", ["op.cc"])
        header = pathlib.Path("op.h")
        header.write_text(header.read_text() + "#error never compiled")
        with pytest.raises(BuildError, match="Answer, which this process has already"):
            load("cell", ["op.cc"])
    """)
    assert len(compiled(output)) == 1


def test_only_the_meaning_of_a_spec_is_part_of_a_signature():
    def name(spec, default):
        attrs = [{"spec": spec, "default": default}]
        op = {"gradient": None, "stateful": False, "doc": spec, "attrs": attrs}
        return _own_name("Join", {"Join": op})

    assert name("sep: string = ','", ",") == name('sep:string=","', ",") != name("", ", ")


def test_stateful_ops_change_their_signatures_together():
    def name(attrs):
        op = {"gradient": None, "stateful": True}
        return _own_name("Take", {"Take": op, "Put": {**op, "attrs": attrs}})

    assert name([]) != name([{"name": "k"}])
