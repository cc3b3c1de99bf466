"""The plugin beside the rest of setuptools."""

import sys
import tarfile
import zipfile

import pytest

from support.projects import PYPROJECT, Project, compiled, quick_op
from support.shell import run
from support.venvs import Venv

pytestmark = pytest.mark.compiler

PLAIN_MODULE = """
#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "plain"};
PyMODINIT_FUNC PyInit_plain(void) { return PyModuleDef_Init(&module); }
"""
OWN_COMMAND = """
from setuptools.command.build_ext import build_ext

class Own(build_ext):
    def build_extensions(self):
        for extension in self.extensions:
            extension.define_macros.append(("VALUE", "5"))
        build_ext.build_extensions(self)
"""


@pytest.mark.pip
def test_pybind11_and_ordinary_extensions(project, tmp_path, wheelhouse):
    binding = '#include <pybind11/pybind11.h>\nPYBIND11_MODULE({}, m) {{ m.attr("one") = 1; }}\n'
    project.write("ops_binding.cc", binding.format("_ops"))
    project.write("bound.cc", binding.format("bound"))
    project.write("plain.cc", PLAIN_MODULE)
    project.setup(
        """[TFExtension("demo._ops", ["op.cc", "ops_binding.cc"], pybind11=True),
            Extension("demo.plain", ["plain.cc"]), *bound]""",
        before="""
            try:
                from pybind11.setup_helpers import Pybind11Extension
                bound = [Pybind11Extension("demo.bound", ["bound.cc"], extra_compile_args=["-O0"])]
            except ImportError:  # until the backend has asked for it
                bound = []
        """,
    )
    venv = Venv(tmp_path / "venv")
    venv.install(wheelhouse, project.root, env={"CXXFLAGS": "-O0"})
    venv.run("""
        from demo import _ops, bound, plain
        assert (_ops.answer(), _ops.one, bound.one) == (42, 1, 1)
        assert ".cpython-" in plain.__file__
    """)


@pytest.mark.parametrize("where", ["setup.py", "pyproject.toml", "setup.cfg"])
def test_a_projects_own_build_ext_keeps_working(project, where):
    project.write("op.cc", quick_op(value="VALUE"))
    project.write("own.py", OWN_COMMAND)
    if where == "setup.py":
        arguments = "packages=['demo'], cmdclass={'build_ext': Own}"
        project.setup("[TFExtension('demo._ops', ['op.cc'])]", arguments, OWN_COMMAND)
    elif where == "pyproject.toml":
        project.write(where, PYPROJECT + '[tool.setuptools.cmdclass]\nbuild_ext = "own.Own"\n')
    else:
        project.write(where, "[options]\ncmdclass =\n  build_ext = own.Own\n")
    project.build()
    assert project.answer() == 5


def test_naming_the_command_and_its_options(project):
    project.write("op.cc", quick_op(value="VALUE", before='#include "value.h"'))
    project.write("include/value.h", "#ifdef CHOSEN\n#define VALUE 3\n#endif\n")
    arguments = "packages=['demo'], cmdclass={'build_ext': TFBuildExt}"
    project.setup("[TFExtension('demo._ops', ['op.cc'])]", arguments)
    log = project.build("--debug", "-Iinclude", "-DCHOSEN", env={"TF_BUILD_EXT_VERBOSE": 1})
    assert project.answer() == 3
    assert " -O0 -g " in log
    assert ".debug_info" in run("readelf", "-S", project.root / "demo/_ops.so")


def test_extensions_share_a_source_and_an_optional_one_may_fail(project):
    project.write("second.cc", quick_op("Second", 2))
    project.write("shared.c", "int shared;\n")
    project.write("broken.cc", "broken")
    project.write("plain.cc", PLAIN_MODULE)
    project.setup(
        """[TFExtension("demo._broken", ["broken.cc"], optional=True),
            TFExtension("demo._ops", ["op.cc", "shared.c"]),
            Extension("demo.plain", ["plain.cc"]),
            TFExtension("top_level", ["second.cc", "shared.c"])]"""
    )
    log = project.build("-j", "2")
    assert compiled(log) == ["broken.cc", "op.cc", "second.cc", "shared.c"]
    assert 'building extension "demo._broken" failed' in log
    project.python(
        "import demo._ops, demo.plain, top_level\n"
        "assert demo._ops.answer() + top_level.second() == 44"
    )
    assert not any("_broken" in name for name in zipfile.ZipFile(project.package()).namelist())


@pytest.mark.nvcc
def test_the_sdist_has_all_sources_and_nothing_generated(project, tmp_path):
    project.write(
        "op.cc", quick_op(value="VALUE", before="#define NAME <deep/value.h>\n#include NAME")
    )
    project.write("include/deep/value.h", '#include "../../tables/value.def"\n')
    project.write("tables/value.def", "#define VALUE 9\n")
    project.write("gpu/kernel.cu", '#include "../device/math.cuh"\n')
    project.write("device/math.cuh", "")
    project.write("MANIFEST.in", "graft demo\ninclude *.json\nglobal-exclude *.pyc\n")
    project.setup(
        "[TFExtension('demo._ops', ['op.cc', 'gpu/kernel.cu'], include_dirs=['include'])]",
        "packages=find_packages()",
    )
    cpu = {"TF_NEED_CUDA": 0}
    project.build(env=cpu)
    run("git", "init", cwd=project.root)
    untracked = run("git", "status", "--short", "--untracked-files=all", "demo", cwd=project.root)
    assert untracked == "?? demo/__init__.py\n"

    nothing = {"TF_BUILD_EXT_PYTHON": "/absent", "CUDA_HOME": "/absent", "CXX": "absent"}
    with tarfile.open(project.package("sdist", env=nothing)) as sdist:
        names = {member.name.partition("/")[2] for member in sdist if member.isfile()}
        run("tar", "xf", sdist.name, cwd=tmp_path)
    assert "compile_commands.json" not in names
    assert {"gpu/kernel.cu", "device/math.cuh", "tables/value.def"} <= names
    assert {name for name in names if name.startswith("demo/")} == {"demo/__init__.py"}
    wheel = zipfile.ZipFile(Project(tmp_path / "demo-1.0").package(env=cpu))
    assert b"answer=9" in wheel.read("demo/_ops.so")


def test_a_parent_package_that_is_left_out_gets_a_warning(project):
    project.setup("[TFExtension('demo._ops', ['op.cc'])]", "packages=[]")
    assert "Add 'demo' to packages" in project.build()


def test_other_projects_are_untouched(tmp_path):
    project = Project(tmp_path)
    project.write(
        "setup.py",
        "import sys, setuptools\n"
        "dist = setuptools.setup(ext_modules=[setuptools.Extension('plain', ['plain.cc'])])\n"
        "print(dist.get_command_class('build_ext').__module__)\n"
        "print('imported', sum(name.startswith('tf_build_ext') for name in sys.modules))\n",
    )
    project.write("plain.cc", PLAIN_MODULE)
    assert project.build(fresh=True).endswith("setuptools.command.build_ext\nimported 5\n")
    run(sys.executable, "-c", "import plain", cwd=tmp_path)


@pytest.mark.parametrize(
    "call",
    ["super().build_extension(ext)", "Base.build_extension(self, ext)", "pass"],
)
def test_a_projects_own_build_extension(project, call):
    project.write("op.cc", quick_op(value="VALUE", before="#ifndef VALUE\n#define VALUE 1\n#endif"))
    own = f"""
        from setuptools.command.build_ext import build_ext as Base

        class Own(Base):
            def build_extension(self, ext):
                ext.define_macros.append(("VALUE", "7"))
                {call}
    """
    arguments = "packages=['demo'], cmdclass={'build_ext': Own}"
    project.setup("[TFExtension('demo._ops', ['op.cc'])]", arguments, own)
    assert ("did not pass demo._ops to its base class" in project.build("-j2")) == (call == "pass")
    assert project.answer() == 7


def test_a_build_that_the_projects_own_command_starts(project):
    own = """
        import subprocess, sys
        from setuptools.command.build_py import build_py

        class Own(build_py):
            def run(self):
                subprocess.check_call([sys.executable, "setup.py", "build_ext", "--inplace"])
                super().run()
    """
    project.setup("[TFExtension('demo._ops', ['op.cc'])]", "cmdclass={'build_py': Own}", own)
    assert "waiting for another build" not in project.run_setup("bdist_wheel")
    assert project.answer() == 42


def test_a_projects_own_command_finds_the_library_and_may_build_a_subset(project):
    project.write("second.cc", quick_op("Second"))
    own = """
        import os
        class Own(TFBuildExt):
            def run(self):
                self.extensions = [self.extensions[int(os.environ["ONLY"])]]
                super().run()
                assert os.path.isfile(self.get_ext_fullpath(self.extensions[0].name))
    """
    extensions = "[TFExtension('demo._ops', ['op.cc']), TFExtension('demo._more', ['second.cc'])]"
    project.setup(extensions, "packages=['demo'], cmdclass={'build_ext': Own}", own)
    for only in (0, 1):
        project.build(env={"ONLY": only})
    assert len(list(project.root.glob("demo/*.so"))) == 2


def test_what_a_projects_command_gives_its_compiler(project):
    project.write("inc/hundred.h", "#define HUNDRED 100")
    defaults = "".join(f"#ifndef {name}\n#define {name} 0\n#endif\n" for name in ("ONE", "TEN"))
    before = f'#include "hundred.h"\n{defaults}#define SUM ONE + TEN + HUNDRED'
    project.write("op.cc", quick_op(value="SUM", before=before))
    command = """
    class Build(TFBuildExt):
        def build_extensions(self):
            self.compiler.define_macro("ONE", "1")
            self.compiler.add_include_dir("inc")
            self.compiler.compiler_so += ["-D", "TEN=10"]
            self.compiler.linker_so.append("-Wl,-soname,libmine.so")
            super().build_extensions()
    """
    extensions = "[TFExtension('demo._ops', ['op.cc'])]"
    project.setup(extensions, "packages=['demo'], cmdclass={'build_ext': Build}", command)
    project.build()
    project.python("from demo import _ops; assert _ops.answer() == 111")
    assert b"libmine.so" in (project.root / "demo/_ops.so").read_bytes()
    # Python's own flags stay out.
    assert "-fwrapv" not in (project.root / "compile_commands.json").read_text()
