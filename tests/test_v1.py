"""python -m tf_build_ext.v1"""

import sys

import pytest

from support.old_projects import repository
from support.projects import quick_op
from support.shell import run

pytestmark = pytest.mark.compiler

WRAPPER = """
    import os
    import tensorflow as tf
    from tensorflow.contrib.util import loader
    from tensorflow.python.framework import common_shapes, ops, tensor_shape

    from tensorflow.python.framework import load_library

    path = os.path.join(os.path.dirname(__file__), "answer.so")
    module = loader.load_op_library(path)
    assert [op.name for op in load_library.load_op_library(path).OP_LIST.op] == ["Answer"]
    ops.RegisterShape("Other")(common_shapes.call_cpp_shape_fn)
    tf.NoGradient("Answer")

    @tf.RegisterShape("Answer")
    def _shape(op):
        return [tensor_shape.scalar()]
"""
TRAIN = """
    import sys
    import tensorflow as tf
    import tensorflow.python.framework.ops as private
    from tensorflow.train import GradientDescentOptimizer
    from wrapper import module

    def main(_):
        x, w = tf.placeholder(tf.int32, []), tf.Variable(1.0)
        assert module.answer().shape.as_list() == [] and private.Graph is tf.Graph
        step = GradientDescentOptimizer(0.5).minimize(tf.nn.l2_loss(w))
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            session.run(step)
            print(sys.argv[1:], session.run(module.answer() + x, {x: 1}), session.run(w))

    tf.app.run()
"""
TESTS = """
    import pytest
    import installed
    import tensorflow as tf
    from paper.wrapper import module

    class OldTest(tf.test.TestCase):
        def test_answer(self):
            with self.test_session():
                assert module.answer().eval() == 42

    def test_other_packages_get_tensorflow_2():
        assert hasattr(tf, "Session") and not hasattr(installed.tf, "Session")
        exec("from tensorflow import *; Session", globals())
        from tensorflow.python.ops import array_ops, control_flow_ops
        assert (array_ops.stack, control_flow_ops.cond) == (tf.stack, tf.cond)

    @pytest.mark.parametrize("code, words", [
        ("import tensorflow.contrib.slim as slim", "install --no-deps tf-slim 'tf-keras <2.23'"),
        ("from tensorflow.contrib import seq2seq", "tf.contrib.seq2seq is gone.*tf.compat.v1"),
        ("from tensorflow import layers", "needs tf-keras.*tf-keras <2.23"),
        ("import tensorflow.nn.rnn_cell", "needs tf-keras"),
        ("from keras.engine.topology import Layer", "needs tf-keras"),
        ("from tensorflow.examples.tutorials import mnist", "needs porting"),
    ])
    def test_what_is_gone(code, words):
        with pytest.raises(ImportError, match=words):
            exec(code, globals())

    def test_attributes_that_are_gone():
        assert hasattr(tf, "contrib") and tf.__cxx11_abi_flag__ == 1
        assert not (hasattr(tf, "layers") or hasattr(tf.contrib, "slim"))
        with pytest.raises(AttributeError, match="tf.contrib.layers needs tf-slim and tf-keras"):
            tf.contrib.layers.xavier_initializer()
        from keras.utils import to_categorical
        assert to_categorical([1]).tolist() == [[0, 1]]
"""


def v1(*arguments, **options):
    return run(sys.executable, "-m", "tf_build_ext.v1", *arguments, **options)


def test_a_script_and_pytest(project, tmp_path):
    files = {"paper/wrapper.py": WRAPPER, "paper/train.py": TRAIN, "test_old.py": TESTS}
    old = repository(
        tmp_path, {**files, "env/site-packages/installed.py": "import tensorflow as tf"}
    )
    project.build()
    (project.root / "demo/_ops.so").rename(old.root / "paper/answer.so")
    assert v1("paper/train.py", "data", cwd=old.root).endswith("['data'] 43 0.5\n")
    output = v1(
        "-m", "pytest", "test_old.py", cwd=old.root, env={"PYTHONPATH": "env/site-packages"}
    )
    assert " 9 passed" in output


def test_a_stale_library_is_rebuilt_first(project, tmp_path):
    broken = '[[tool.tf-build-ext.extensions]]\nsources = ["broken.cc"]\noutput = "broken.so"'
    project.table(f'sources = ["op.cc"]\noutput = "op.so"\n{broken}')
    project.write("broken.cc", "typo")
    project.write("op.cc", quick_op(value="VALUE"))
    project.build(env={"CXXFLAGS": "-DVALUE=1 -DOTHER=2"}, fails=True)
    first = (project.root / "op.so").read_bytes()
    project.write("nothing.py", "")
    assert v1("nothing.py", cwd=project.root) == ""
    project.write("op.cc", quick_op(value="OTHER"))
    assert "rebuilding op.so, because op.cc has changed" in v1("nothing.py", cwd=project.root)
    assert project.answer("op.so") == 2

    (project.root / "op.so").write_bytes(first)
    load = f"tf.load_op_library({str(project.root / 'op.so')!r})"
    train = project.write(
        "train.py", f"import tensorflow as tf; print(tf.Session().run({load}.answer()))"
    )
    assert v1(train, cwd=tmp_path).endswith("2\n")
    project.write("old/run.py", train.read_text().replace(str(project.root), "/home/author"))
    output = v1("run.py", cwd=project.root / "old")
    assert output.endswith(f"no /home/author/op.so, so {project.root}/op.so is loaded.\n2\n")
    project.write("op.cc", "mistake")
    assert "error: op.so could not be rebuilt" in v1("nothing.py", cwd=project.root, fails=True)


def test_mistakes(tmp_path):
    assert v1("absent.py", fails=True) == "error: There is no script absent.py.\n"
    assert v1("-m", fails=True).startswith("usage:")
    (tmp_path / "old.py").write_text("print 1")
    assert "-m pip install fissix\n" in v1("old.py", cwd=tmp_path, fails=True)
