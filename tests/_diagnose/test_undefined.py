"""Each likely cause of an undefined symbol, provoked with real compilers."""

import pytest

import environments
from support.projects import quick_op
from support.shell import run
from support.venvs import site_packages

pytestmark = pytest.mark.compiler

FUNCTOR = """
namespace Eigen { struct GpuDevice; }
template <typename Device, typename T> struct Scale { void operator()(T*); };
"""
USE_FUNCTOR = FUNCTOR + "void Use() { Scale<Eigen::GpuDevice, double>()(nullptr); }"
FLOAT_ONLY = f"""{FUNCTOR}
template <typename Device, typename T> void Scale<Device, T>::operator()(T*) {{}}
template struct Scale<Eigen::GpuDevice, float>;
"""


def prebuild(project, text, *flags):
    project.write("prebuilt/dep.cc", text)
    run("g++", "-std=c++17", "-fPIC", "-c", *flags, "dep.cc", cwd=project.root / "prebuilt")
    run("ar", "rc", "libdep.a", "prebuilt/dep.o", cwd=project.root)
    (project.root / "prebuilt/dep.cc").unlink()
    project.declare(extra_objects=["libdep.a"])


def test_a_source_that_is_not_listed(project):
    declared = "namespace tensorflow::functor { int Area(float); }"
    project.write("op.cc", quick_op(value="tensorflow::functor::Area(1)", before=declared))
    project.write(
        "kernels/area.cc", "namespace tensorflow::functor { int Area(float) { return 1; } }"
    )
    assert project.failure().endswith(
        "undefined symbol tensorflow::functor::Area(float)\n"
        "kernels/area.cc may define it, and is not listed. Add it to the sources.\n"
    )


@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("cuda", "words"),
    [(0, "this build has no CUDA"), (1, "a template that scale.cu does not instantiate")],
)
def test_a_gpu_functor(project, cuda, words):
    project.write("op.cc", quick_op(before=USE_FUNCTOR))
    project.write("scale.cu", FLOAT_ONLY)
    project.declare(["op.cc", "scale.cu"], cuda_archs=["8.0"])
    message = project.failure(env={"TF_NEED_CUDA": cuda})
    assert "undefined symbol Scale<Eigen::GpuDevice, double>::operator()(double*)" in message
    assert words in message


@pytest.mark.parametrize(
    ("op", "prebuilt"),
    [
        ("int Size(std::string);", "int Size(std::string text) { return text.size(); }"),
        (
            "std::string Name(); int Size(const char*) { return Name().size(); }",
            'std::string Name() { return ""; }',
        ),
        (
            "int Size(const char*);",
            "namespace tensorflow { void Tell(const std::string&); }"
            "int Size(const char* text) { tensorflow::Tell(text); return 0; }",
        ),
    ],
    ids=["argument", "result", "its own call"],
)
def test_a_prebuilt_library_with_the_other_string_abi(project, op, prebuilt):
    project.write("op.cc", quick_op(value='Size("")', before=f"#include <string>\n{op}"))
    prebuild(project, f"#include <string>\n{prebuilt}", "-D_GLIBCXX_USE_CXX11_ABI=0")
    assert "libdep.a was compiled with the other string ABI" in project.failure()


def test_a_namesake_in_a_prebuilt_library_is_not_blamed(project):
    declared = "#include <string>\nnamespace mine { int Init(const std::string&); }"
    project.write("op.cc", quick_op(value='mine::Init("")', before=declared))
    prebuild(project, "namespace other { int Init() { return 0; } }")
    assert "No source of the extension defines it" in project.failure()


@pytest.mark.pip
def test_a_prebuilt_library_with_another_absl(project):
    project.write("op.cc", quick_op(value="Lower()", before="int Lower();"))
    older = site_packages(environments.tensorflow("2.15")) / "tensorflow/include"
    call = "int Lower() { std::string text; absl::AsciiStrToLower(&text); return 0; }"
    prebuild(project, f'#include "absl/strings/ascii.h"\n{call}', f"-I{older}")
    assert (
        "libdep.a was compiled with absl lts_20230125, and this TensorFlow has" in project.failure()
    )


@pytest.mark.nvcc
def test_a_cuda_library_to_add(project):
    project.write(
        "random.cu",
        'extern "C" int curandGetVersion(int*);\nint V(int* v) { return curandGetVersion(v); }',
    )
    project.declare(["op.cc", "random.cu"], cuda_archs=["8.0"])
    assert "cuda_libraries=['curand']" in project.failure()


def test_a_function_that_tensorflow_does_not_export(project):
    project.write(
        "op.cc", quick_op(value="tsl::Hidden()", before="namespace tsl { int Hidden(); }")
    )
    assert "undefined symbol tsl::Hidden()\nTensorFlow does not export it" in project.failure()
