"""What adopt works out where the build files give no library, or not all of one."""

from pathlib import Path

import pytest

from support.old_projects import KERNEL, PROGRAM, adopt, op, repository
from support.shell import cli
from tf_build_ext._config.pyproject import read_pyproject

pytestmark = pytest.mark.compiler

LOAD = "import os, tensorflow as tf\nlib = tf.load_op_library({})\n"
BESIDE = LOAD.format("os.path.join(os.path.dirname(__file__), '{}')")
SPIN = {"spin.cc": op("Spin"), "spin.py": LOAD.format("'./spin.so'")}
USES_CORE = op("Spin", "Core()", before='#include "core.h"')
CORE = {"core.h": "int Core();", "core.cc": '#include "core.h"\nint Core() { return 7; }'}


@pytest.mark.parametrize(
    "files",
    [
        {
            "spin.py": 'import os\nos.system("g++ -shared -fPIC spin.cc -o spin.so")\n'
            + SPIN["spin.py"]
        },
        {"README.md": "Run `g++ -shared spin.cc -o spin.so $TF_FLAGS`."},
        {"BUILD": 'tf_kernel_library(name = "spin", prefix = "spin")'},
        {"CMakeLists.txt": "add_library(spin SHARED spin.cc"},
        {"make.sh": "exit 1\ng++ -shared spin.cc -o spin.so"},
        {"spin.py": ""},
    ],
)
def test_no_build_file_gives_the_library(tmp_path, files):
    project = repository(tmp_path, SPIN | files)
    assert adopt(project) == {"spin.so": {"sources": ["spin.cc"]}}
    assert "spin.so, inferred from the sources" in project.log
    assert "# Inferred from the sources." in (project.root / "pyproject.toml").read_text()


def test_symbols_and_headers_lead_to_the_other_sources(tmp_path):
    functor = (
        "template <class Device, class T> struct Warp { void operator()(const Device&, T*); };"
    )
    project = repository(
        tmp_path,
        {
            "net/layers.py": BESIDE.format("libcustom.so")
            + "warp, pool = lib.warp, lib.max_pool3d",
            "net/knn.py": BESIDE.format("knn.so"),
            "net/theirs.py": BESIDE.format("other.so") + "lib.absent()",
            "src/definitions.cc": 'REGISTER_OP("Warp");\nREGISTER_OP("MaxPool3d");',
            "src/warp_kernels.cc": """
                #include "paper/warp.h"
                template <class T> void Warp<Cpu, T>::operator()(const Cpu&, T* x) { Clamp(x, scale); }
                #define ADD(T) REGISTER_KERNEL_BUILDER(Name("Warp").Device(DEVICE_CPU), Op<Warp<Gpu, T>>)
            """,
            "include/paper/warp.h": functor
            + "void Clamp(float*, int);\nvoid Unused();\nextern int scale;",
            "src/device_gpu.cc": """
                #define EIGEN_USE_GPU
                #include "paper/warp.h"
                template struct Warp<Gpu, float>;
            """,
            "src/pooling.cc": """
                void Launch(int count, const float* x);
                namespace tensorflow { class Pool : public OpKernel { void Compute() { Launch(1, 0); } }; }
                REGISTER_KERNEL_BUILDER(Name("MaxPool3d").Device(DEVICE_GPU), Pool);
            """,
            "src/launch.cu": "void Launch(int n, const float *data) { Kernel<<<1, n>>>(); }",
            "src/launch_old.cu": "void Launch(int, const float* x) {}",
            "src/demo.cu": "void Launch(int n, const float* x, int) {}\n" + PROGRAM,
            "src/binding.cc": "#include <torch/extension.h>\nvoid Clamp(float*, int, int) {}",
            "common/clamp.cc": "static int Unrelated;\nvoid Clamp(float* x, int by) {}",
            "common/settings.cc": "int scale = 2;",
            "common/unused.cc": "void Unused() {}",
            "knn/knn_op.cc": op(
                "Neighbours", before="#include <omp.h>\nint n = omp_get_max_threads();"
            ),
            "knn/knn_op_gpu.cu.cc": KERNEL,
            "knn/README": "nvcc -c knn_op_gpu.cu.cc -DK=$K -DBLOCK=32 \\\n --use_fast_math -O2",
        },
    )
    tables = adopt(project)
    assert tables.pop("net/knn.so") == {
        "sources": ["knn/knn_op.cc", "knn/knn_op_gpu.cu.cc"],
        "extra-compile-args": ["-fopenmp"],
        "extra-nvcc-args": ["--use_fast_math", "-DBLOCK=32"],
    }
    (table,) = tables.values()
    assert {x["path"] if isinstance(x, dict) else x for x in table["sources"]} == {
        *("src/definitions.cc", "src/warp_kernels.cc", "src/pooling.cc", "src/launch.cu"),
        *("common/clamp.cc", "common/settings.cc"),
    }
    assert table["cuda-sources"] == [
        {"path": "src/device_gpu.cc", "args": ["-Xcompiler=-Iinclude"]}
    ]
    assert "net/theirs.py:2 loads net/other.so, which no library serves" in project.log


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


def test_a_library_that_is_loaded_under_another_name_keeps_its_flags(tmp_path):
    files = {"make.sh": "g++ -shared -DA spin.cc -o build/out.so", "spin.cc": op("Spin")}
    files["pkg/ops.py"] = BESIDE.format("_native.so") + "lib.spin()"
    table = {"sources": ["spin.cc"], "define-macros": ["A"]}
    assert adopt(repository(tmp_path, files)) == {"pkg/_native.so": table}


@pytest.mark.parametrize(
    ("cmake", "note"),
    [
        (
            "add_library(core SHARED core.cc)\ncuda_add_executable(check check.cu)\ntarget_link_libraries(check core)",
            "",
        ),
        ("unknown_command(a\n b)\nadd_library(core SHARED core.cc)", "CMakeLists.txt:2 is skipped"),
        ("make_library(core core.cc)", "core.cc is inferred"),
        ("", "nothing provides -lcore"),
    ],
)
def test_a_setup_py_links_what_cmake_should_have_built(tmp_path, cmake, note):
    setup = "from setuptools import *\nsetup(name='p', ext_modules=[Extension('spin', ['spin.cc'], libraries=['core'])])"
    files = {"CMakeLists.txt": f"project(p)\n{cmake}", "setup.py": setup, "check.cu": PROGRAM}
    project = repository(tmp_path, SPIN | CORE | files | {"spin.cc": USES_CORE})
    assert adopt(project) == {"spin.so": {"sources": ["spin.cc", "core.cc"]}}
    assert note in project.log


def test_a_library_that_the_repository_has_only_as_a_binary(tmp_path):
    files = {"make.sh": "g++ -shared spin.cc -Llib -lcore -lghost -o spin.so", "spin.cc": USES_CORE}
    project = repository(tmp_path, SPIN | files | {"core.h": "int Core();", "lib/libcore.a": ""})
    assert adopt(project) == {
        "spin.so": {"sources": ["spin.cc"], "extra-objects": ["lib/libcore.a"]}
    }
    assert "nothing provides -lghost" in project.log


def test_cmake_with_imported_targets_a_binary_folder_and_tensorflows_macros(tmp_path):
    code = """
        execute_process(COMMAND python -c "import tensorflow as tf; print(tf.sysconfig.get_compile_flags()[1][2:])"
          OUTPUT_VARIABLE MACROS)
        add_library(spin SHARED spin.cc)
        target_compile_definitions(spin PRIVATE ${MACROS} _GLIBCXX_DEBUG)
        target_link_libraries(spin OpenGL::EGL Boost::graph Threads::Threads)
    """
    files = {
        "CMakeLists.txt": "project(p)\nadd_subdirectory(code out)",
        "code/CMakeLists.txt": code,
    }
    project = repository(tmp_path, files | {"code/spin.cc": op("Spin")})
    table = {"sources": ["code/spin.cc"], "libraries": ["EGL", "boost_graph"]}
    assert adopt(project) == {"build/out/libspin.so": table}


def test_nvccs_long_options(tmp_path):
    script = """
        nvcc --device-c k.cu --output-file gpu.o --define-macro A,B=2 --x=cu
        nvcc --shared spin.cc gpu.o --output-file=spin.so --library z
    """
    assert adopt(repository(tmp_path, SPIN | {"make.sh": script, "k.cu": KERNEL})) == {
        "spin.so": {
            "sources": ["spin.cc", "k.cu"],
            "extra-nvcc-args": ["-DA", "-DB=2"],
            "rdc": True,
            "libraries": ["z"],
        }
    }


MODULE = """
    #include <Python.h>
    #include <numpy/npy_common.h>
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NAME};
    PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""


@pytest.mark.parametrize("has_setup_py", [True, False])
def test_the_old_builds_other_products_exist_after_a_build(tmp_path, has_setup_py):
    cmake = """
        project(p)
        set(VALUE 7)
        option(FAST "" ON)
        configure_file(config.h.in include/config.h)
        include_directories(${CMAKE_BINARY_DIR}/include)
        file(WRITE ${CMAKE_SOURCE_DIR}/pkg/paths.py "a = 1; b = '\\"\\"\\"'\\n")
        add_library(spin SHARED spin.cc)
    """
    setup = """
        import setuptools, tensorflow
        open("pkg/version.py", "w").write("version = '1.2'")
        setuptools.setup(name="paper", packages=["pkg"])
    """
    helper = """
        from distutils.core import Extension, setup
        import numpy.distutils.absent as numpy
        fast = Extension("fast", ["fast.c"], define_macros=[("NAME", '"quick"')])
        setup(ext_modules=[fast], include_dirs=numpy.get_numpy_include_dirs())
    """
    files = {
        "CMakeLists.txt": cmake,
        "config.h.in": "#cmakedefine FAST\n#cmakedefine SLOW\n#define VALUE @VALUE@",
        "spin.cc": op(
            "Spin",
            "VALUE",
            "#include <config.h>\n#if !defined(FAST) || defined(SLOW)\n#error\n#endif",
        ),
        "pkg/__init__.py": BESIDE.format("libspin.so"),
        "helper/setup.py": helper,
        "helper/fast.c": MODULE,
    }
    project = repository(tmp_path, files | ({"setup.py": setup} if has_setup_py else {}))
    assert list(adopt(project)) == ["pkg/libspin.so"]
    cli("build", cwd=project.root)
    project.python(f"""
        import helper.fast, pkg.paths{", pkg.version" * has_setup_py}
        assert (pkg.lib.spin(), helper.fast.__doc__, pkg.paths.b) == (7, "quick", 3 * '"')
    """)
    assert "has them already" in cli("adopt", cwd=project.root)
    project.write(
        "pyproject.toml",
        (project.root / "pyproject.toml").read_text().replace("VALUE 7", "VALUE 8"),
    )
    project.write("pkg/paths.py", "mine = 1")
    assert "keeping pkg/paths.py" in cli("build", cwd=project.root)
    assert project.answer("pkg/libspin.so") == 8
    assert (project.root / "pkg/paths.py").read_text() == "mine = 1"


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


def test_cmake_goes_on_after_a_condition_that_it_cannot_evaluate(tmp_path):
    cmake = "include(CTest)\nif(${UNSET} EQUAL 0)\nadd_definitions(-DB)\nendif()\nadd_definitions(-DA)\nadd_library(spin SHARED spin.cc)"
    project = repository(tmp_path, SPIN | {"CMakeLists.txt": cmake})
    assert adopt(project) == {"spin.so": {"sources": ["spin.cc"], "define-macros": ["A"]}}
    assert "CMakeLists.txt:2 is skipped" in project.log


def test_a_library_that_python_loads_first(tmp_path):
    script = "g++ -shared core.cc -lz -o common.so\ng++ -shared spin.cc -o spin.so"
    project = repository(tmp_path, SPIN | CORE | {"make.sh": script, "spin.cc": USES_CORE})
    assert adopt(project) == {"spin.so": {"sources": ["spin.cc", "core.cc"], "libraries": ["z"]}}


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


@pytest.mark.parametrize(
    "code",
    [
        "#ifdef TRIAL\nint main() {}\n#endif",
        "namespace {\n#if A\nvoid f(int) {\n#else\nvoid f() {\n#endif\n}\n}",
    ],
)
def test_conditions_in_a_source_that_is_needed(tmp_path, code):
    files = {"spin.cc": USES_CORE, "core.cc": f"{code}\n{CORE['core.cc']}"}
    tables = adopt(repository(tmp_path, SPIN | CORE | files))
    assert tables == {"spin.so": {"sources": ["spin.cc", "core.cc"]}}


def test_a_build_accepts_what_adopt_writes(tmp_path):
    setup = """
        from setuptools import setup
        print "Python 2"
        execfile("about.py")
        setup(version=VERSION, packages=["", "a_b/"], extras_require={"gpu": "tensorflow-gpu"},
              install_requires=["six", "-e .", "numpy>=1.0.*", "Keras==2.1"])
    """
    cmake = """
        configure_file(version.h.in ${CMAKE_SOURCE_DIR}/version.h)
        add_library(spin SHARED a_b/spin.cc)
        target_compile_definitions(spin PRIVATE Ä=1)
    """
    files = {"setup.py": setup, "about.py": "VERSION = '1.5'", "CMakeLists.txt": cmake}
    files |= {"version.h.in": "#define VERSION 3", "a-b/spin.cc": op("Spin")}
    files["a_b/spin.cc"] = op("Spin", "VERSION", '#include "../version.h"')
    files |= {f"{folder}/spin.py": BESIDE.format("spin.so") for folder in ("a-b", "a_b")}
    project = repository(tmp_path, files)
    adopt(project)
    written = read_pyproject(project.root)
    assert (written["project"]["version"], written["project"]["dependencies"]) == ("1.5", ["six"])
    assert written["project"]["optional-dependencies"] == {"gpu": []}
    assert written["tool"]["setuptools"] == {"packages": ["a_b"]}
    cli("build", cwd=project.root)
    assert project.answer("a_b/spin.so") == 3


def test_nothing_is_written_that_a_build_would_refuse(tmp_path):
    project = repository(tmp_path, SPIN | {"pyproject.toml": "tool = {other = {}}"})
    assert "has written nothing" in cli("adopt", cwd=project.root, fails=True)
    assert (project.root / "pyproject.toml").read_text() == "tool = {other = {}}"


def test_a_pin_in_setup_cfg(tmp_path):
    config = "[metadata]\nname = old\n[options]\ninstall_requires =\n  tensorflow==1.15\n  six"
    project = repository(tmp_path, SPIN | {"setup.cfg": config})
    adopt(project)
    keys = {"name": "old", "version": "0", "dependencies": ["six"]}
    assert read_pyproject(project.root)["project"] == keys
    cli("build", cwd=project.root)


def test_cython_modules_of_a_python_2_setup_py_beside_a_src_folder(tmp_path):
    setup = """
        from setuptools import Extension, setup
        modules = {"boxes": "boxes.pyx"}
        setup(ext_modules=[Extension(name, [file]) for name, file in modules.iteritems()])
    """
    files = {"lib/setup.py": setup, "lib/boxes.pyx": "half = 7 / 2", "src/train.py": ""}
    project = repository(tmp_path, SPIN | files)
    adopt(project)
    assert read_pyproject(project.root)["tool"]["setuptools"] == {
        "ext-modules": [{"name": "lib.boxes", "sources": ["lib/boxes.pyx"], "optional": True}],
        "py-modules": [],
    }
    assert "with Cython 3, `/` in lib/boxes.pyx no longer rounds" in project.log
