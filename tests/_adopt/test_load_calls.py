"""Where adopt finds that the Python looks for each library."""

from pathlib import Path

import pytest

from support.old_projects import (
    LOAD,
    adopt,
    op,
    repository,
)

pytestmark = pytest.mark.compiler


def test_a_path_that_is_made_in_a_loop(tmp_path):
    wrapper = """
        os.chdir("../ops")
        for name in ["warp", "shrink"]:
            tf.load_op_library("./{}_op.so".format(name))
    """
    files = {"src/ops.py": wrapper, "ops/warp_op.cc": op("Warp"), "ops/shrink_op.cc": op("Shrink")}
    assert adopt(repository(tmp_path, files)) == {
        f"ops/{name}_op.so": {"sources": [f"ops/{name}_op.cc"]} for name in ("shrink", "warp")
    }


@pytest.mark.parametrize(
    ("wrapper", "output"),
    [
        ("load('spin')", "pkg/lib/libspin.so"),
        ("for name in NAMES:\n  load(name=name)", "pkg/lib/libspin.so"),
        ("tf.load_op_library(join(pkg.lib.__path__[0], 'spin' + suffix()))", "pkg/lib/spin.so"),
        ("tf.load_op_library(join(dirname(__file__), f'_spin.{unknown.ext}'))", "pkg/_spin.so"),
    ],
)
def test_paths_that_helpers_compute(tmp_path, wrapper, output):
    helpers = """
        NAMES = ["spin"]
        def suffix():
            if sys.platform == "darwin":
                return ".dylib"
            return ".so"
        def load(name):
            return tf.load_op_library(str((Path(__file__).parent / "lib" / f"lib{name}").with_suffix(suffix())))
    """
    files = {"pkg/util.py": helpers, "pkg/lib/__init__.py": "", "src/spin.cc": op("Spin")}
    files["pkg/ops.py"] = f"from .util import NAMES, load, suffix\n{wrapper}"
    if "load_op" in wrapper:
        files["pkg/util.py"] = helpers.partition("        def load")[0]
    assert adopt(repository(tmp_path, files)) == {output: {"sources": ["src/spin.cc"]}}


def test_other_ways_to_spell_a_path(tmp_path):
    spellings = {
        "a": "path = here\npath += '/a.so'\nload(path)",
        "b": "load(__file__.replace('.py', '.so'))",
        "c": "load(os.path.splitext(__file__)[0] + '.so')",
        "d": "load(os.sep.join([here, 'd.so']))",
        "e": "load('{folder}/{}.so'.format('e', folder=here))",
        "f": "class F:\n  NAME = 'f.so'\n  def f(self):\n    self.x = join(here, self.NAME)\n    load(self.x)",
        "g": "load(join(config.FOLDER, 'g.so'))",
        "h": "tf.load_library(here + '/h.so')",
    }
    start = "from tensorflow import load_op_library as load\nhere, _ = os.path.split(__file__)\n"
    files = {f"p[1]/{name}.py": start + code for name, code in spellings.items()}
    files |= {f"src/{name}.cc": op(name.upper()) for name in spellings}
    project = repository(tmp_path, files | {"p[1]/config.py": "FOLDER = dirname(__file__)"})
    assert adopt(project) == {f"p[1]/{x}.so": {"sources": [f"src/{x}.cc"]} for x in spellings}
    assert "note" not in project.log


def test_ops_that_other_files_take_from_a_helpers_libraries(tmp_path):
    loader = """
        def get(name):
            return tf.load_op_library(join(dirname(__file__), "lib" + name + ".so"))
        main_ops = get("main")
        grad_ops = get("main_grads")
    """
    files = {"pkg/env.py": loader, "pkg/net.py": "env.main_ops.spin(); env.grad_ops.unspin()"}
    files |= {"src/spin_op.cc": op("Spin"), "src/b.cc": op("Unspin"), "src/a.cc": op("Spin")}
    files |= {"src/b_new.cc": op("Unspin"), "README.md": "Compile b_new.cc."}
    files["tests/make.sh"] = "g++ -shared ../src/spin_op.cc -o trial.so"
    assert adopt(repository(tmp_path, files)) == {
        "pkg/libmain.so": {"sources": ["src/spin_op.cc"]},
        "pkg/libmain_grads.so": {"sources": ["src/b_new.cc"]},
    }


def test_paths_of_another_machine_and_of_a_flag(tmp_path):
    files = {"a/spin.cc": op("Spin"), "a/make.sh": "g++ -shared spin.cc -o spin.so"}
    files |= {"a/spin.py": LOAD.format("'/home/author/spin.so'"), "b/turn.cc": op("Turn")}
    files["demo.py"] = LOAD.format("'/home/author/turn.so'")
    project = repository(tmp_path, files | {"b/turn.py": LOAD.format("FLAGS.path") + "lib.turn()"})
    assert [Path(output).name for output in adopt(project)] == ["spin.so", "turn.so"]
    assert "loads /home/author/spin.so. tf_build_ext.v1 gives it a/spin.so" in project.log
