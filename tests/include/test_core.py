"""The core with the C adapter alone, and so with no file of any other runtime."""

import re
import shutil
import sys

import numpy as np
import pytest

from support.c_interface import Library, OpError, Tensor, floats
from support.portable import CHECKS
from support.projects import PROJECTS
from support.shell import run
from tf_build_ext._model import PUBLIC_HEADERS

ROOT = PUBLIC_HEADERS / "tf_build_ext"
# Each part, and the others that it may include. TensorFlow's adapter has the bridge to XLA.
PARTS = {
    "runtimes/c": [],
    "runtimes/litert": [],
    "runtimes/xla": [],
    "runtimes/tensorflow": ["runtimes/xla/adapter.h"],
    "runtimes/all": [
        "runtimes/all.h",
        *(f"runtimes/{x}/adapter.h" for x in ("c", "litert", "xla", "tensorflow")),
    ],
    "op.h": ["runtimes/all.h"],
}


def test_includes_go_downward_only():
    for path in ROOT.rglob("*.*"):
        name = path.relative_to(ROOT).as_posix()
        part = next((part for part in PARTS if name.startswith(part)), "core")
        for included in re.findall(r'#include (?:"|<(?=tf_build))(.*)[">]', path.read_text()):
            start = PUBLIC_HEADERS if included.startswith("tf_build_ext/") else path.parent
            target = (start / included).resolve().relative_to(ROOT).as_posix()
            is_above = target.startswith("runtimes/") and not target.startswith(f"{part}/")
            assert not is_above or target in PARTS.get(part, ()), f"{name} includes {target}"


def test_the_core_names_no_runtime_and_one_file_has_the_unpromised_symbols():
    for path in ROOT.rglob("*.h"):
        text = path.read_text()
        if "runtimes" not in path.relative_to(ROOT).parts:
            assert not re.findall(r"(?i)tensorflow|xla|litert|node_?def", text), path
        assert ('"_Z' in text) == (path.name == "unpromised.h"), path


@pytest.fixture(scope="module")
def path(once):
    def build(folder):
        shutil.copytree(
            ROOT, folder / ROOT.name, ignore=shutil.ignore_patterns("tensorflow", "xla", "litert")
        )
        sources = (
            PROJECTS / f"portable/csrc/{name}.cc" for name in ("rms_norm", "shapes", "attrs")
        )
        flags = ("-std=c++17", "-shared", "-fPIC", "-pthread", "-DTFOP_SEPARATE_RUNTIME", "-I.")
        run("g++", *flags, *sources, CHECKS / "only_c.cc", "-Wl,-z,defs", "-oops.so", cwd=folder)

    return once("only-c", build) / "ops.so"


@pytest.mark.compiler
class TestTheCAdapter:
    @pytest.fixture
    def library(self, path):
        return Library(path)

    def test_it_runs_an_op_with_its_defaults_and_the_inputs_dtype(self, library):
        for dtype in (np.float32, np.float64):
            x, gain = np.full([3000, 40], -3, dtype), np.arange(40, dtype=dtype)
            (y,) = library.run("RmsNorm", x, gain)
            np.testing.assert_allclose(y, -np.ones_like(x) * gain, rtol=1e-6, strict=True)
        assert library.run("RmsNorm", x[:1, :1], gain[4:5], epsilon=7)[0].tolist() == [[-3]]

    def test_lists_and_sizes_that_depend_on_values(self, library):
        x = np.float32([[1, -2], [3, 4]])
        assert np.array(library.run("Columns", x, N=2)).tolist() == [[1, 3], [-2, 4]]
        values, places = library.run("Positives", x.ravel())
        assert (values.tolist(), places.tolist()) == ([1, 3, 4], [[0], [2], [3]])

    def test_outputs_that_the_caller_has_allocated(self, library):
        x, y = np.float32([1, 2]), np.zeros((2, 3), "f")
        given = ("tfop_run", "Repeat", [floats([2], x.ctypes.data)])
        outputs = (Tensor * 1)(floats(y.shape, y.ctypes.data))
        library.call(*given, {"k": 3}, None, outputs=outputs)
        assert y.tolist() == [[1] * 3, [2] * 3]
        with pytest.raises(OpError, match=r"y should have the dtype float and the shape \[2, 4\]"):
            library.call(*given, {"k": 4}, None, outputs=outputs)

    def test_attrs_that_always_change_use_bounded_memory_and_lose_no_state(self, library):
        (before,) = library.run("Tick")
        counts = [library.run("Alive", step=step)[0] for step in range(5000)]
        assert counts[99] == 100
        assert max(counts) < 2100
        assert library.run("Tick") == [before + 1]

    def test_it_infers_shapes(self, library):
        assert library.infer("Outer3", [-1, 3], [5, -1]) == [[-1, 5]]
        assert library.infer("Strided", [2, 9], stride=2) == [[2, 4]]
        assert library.infer("Repeat", None, k=2) == [None]

    @pytest.mark.parametrize(
        ("op", "inputs", "attrs", "words"),
        [
            ("Absent", [], {}, "5: Absent: The library has no valid op"),
            ("Repeat", [], {"k": 1}, "3: Repeat: It takes 1 tensors, got 0"),
            ("Repeat", [np.ones(1)], {"k": 1}, "x has the dtype double, but should have float"),
            ("Repeat", [np.ones(4, "f")[::2]], {"k": 1}, "x is not in row-major order"),
            ("Repeat", [np.ones(1, "f")], {}, "The attr k has no value"),
            ("Repeat", [np.ones(1, "f")], {"k": 1.5}, "is not valid"),
            ("Repeat", [np.ones(1, "f")], {"k": 1, "j": 2}, "the attr j, which this build"),
            ("RmsNorm", [np.ones(1, "i")] * 2, {}, "T is int32, which .* does not allow"),
            ("RmsNorm", [np.ones(1), np.ones(2)], {}, r"gain has the shape \[2\]"),
            ("ShowAttrs", [], {"mode": "full"}, "mode is full, which .* does not allow"),
            ("ShowAttrs", [], {"count": -6}, "count is -6, but must be at least -5"),
            ("ShowAttrs", [], {"sizes": []}, "The length of sizes is 0, but must be at least 1"),
            ("ShowAttrs", [], {}, "12: ShowAttrs: No plain tensor holds string"),
        ],
    )
    def test_a_wrong_call(self, library, op, inputs, attrs, words):
        with pytest.raises(OpError, match=words):
            library.run(op, *inputs, **attrs)

    def test_the_program_in_the_manual(self, path, tmp_path):
        page = (PUBLIC_HEADERS.parents[1] / "docs/reference/c-interface.md").read_text()
        (tmp_path / "run.c").write_text(re.search(r"```c\n(.*?)```", page, re.DOTALL)[1])
        run("gcc", "-Wall", "-Werror", f"-I{PUBLIC_HEADERS}", "run.c", "-ldl", cwd=tmp_path)
        assert run(tmp_path / "a.out", path) == "1 -2\n"

    def test_the_description(self, library):
        ops = library.description["ops"]
        x, _ = ops["RmsNorm"]["inputs"]
        assert (x["shape"], x["dtypes"], x["type_attr"]) == (["...", "d"], ["float", "double"], "T")
        assert ops["RmsNorm"]["obstacles"] == {"c": None}
        assert ops["ShowAttrs"]["obstacles"] == {"c": "text holds strings"}
        assert ops["Positives"]["kernels"][0]["dynamic"] == ["values", "places"]
        assert [attr["default"] for attr in ops["AwkwardDefaults"]["attrs"]] == [
            "é",
            ["a", "\udcff"],
            0.12345679,
            [None, 3],
        ]

    def test_a_locale_with_a_decimal_comma_changes_nothing(self, path, tmp_path):
        numbers = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
        (tmp_path / "source").write_text(numbers)
        (tmp_path / "map").write_text("CHARMAP\n<U002C> \\x2c\nEND CHARMAP\n")
        # It fails because the other categories are missing, and writes this one all the same.
        run("localedef", "-c", "-isource", "-fmap", "./comma", cwd=tmp_path, fails=True)
        code = f"""if True:
            import ctypes, locale, numpy
            from support.c_interface import Library
            locale.setlocale(locale.LC_NUMERIC, "comma")
            assert locale.localeconv()["decimal_point"] == ","
            library = Library({str(path)!r})
            print(library.description["ops"]["ShowAttrs"]["attrs"][2]["default"])
            print(*library.run("RmsNorm", numpy.full(1, 2.0), numpy.ones(1), epsilon=2.25))
        """
        env = {"LOCPATH": tmp_path, "PYTHONPATH": PROJECTS.parent}
        assert run(sys.executable, "-c", code, env=env) == "0.5\n[0.8]\n"
