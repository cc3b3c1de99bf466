"""What adopt works out where the build files give no library, or not all of one."""

import pytest

from support.old_projects import (
    BESIDE,
    CORE,
    KERNEL,
    PROGRAM,
    SPIN,
    USES_CORE,
    adopt,
    op,
    repository,
)

pytestmark = pytest.mark.compiler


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


def test_a_library_that_python_loads_first(tmp_path):
    script = "g++ -shared core.cc -lz -o common.so\ng++ -shared spin.cc -o spin.so"
    project = repository(tmp_path, SPIN | CORE | {"make.sh": script, "spin.cc": USES_CORE})
    assert adopt(project) == {"spin.so": {"sources": ["spin.cc", "core.cc"], "libraries": ["z"]}}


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
