"""compat=True on each supported TensorFlow: `python tools/dev.py legacy`."""

import dataclasses
import re

import pytest

import environments
from support import binaries, toolchains
from support.compilers import compiler, toolkit
from support.projects import PROJECTS, Project, compiler_warnings, quick_op
from support.shell import run
from support.venvs import python_with, site_packages
from tf_build_ext._compat.additions import additions, replacements
from tf_build_ext._compat.changes import changes
from tf_build_ext._compat.overlay import plan_overlay
from tf_build_ext._config.options import parse_spec
from tf_build_ext._model import HEADERS, Target
from tf_build_ext._util.files import write_files

pytestmark = pytest.mark.suite(name="legacy")

VERSIONS = [f"2.{minor}" for minor in range(15, 23)]
# Headers for nvcc, and the insides of TensorFlow's kernels, which do not go into one source.
# The wheels' own strong_hash.h includes a path that they do not have.
INNER = re.compile(r"cuda|gpu|rocm|/kernels/(?!bounds_check)|strong_hash")


def build_and_check(name, folder, version, **env):
    project = Project.copy(PROJECTS / name, folder / name)
    python = python_with(version)
    assert compiler_warnings(project.build(env={"TF_BUILD_EXT_PYTHON": python, **env})) == []
    assert project.library(f"{name}/_ops")["tensorflow"]["version"].startswith(f"{version}.")
    return run(python, "check.py", cwd=project.root)


@pytest.mark.parametrize(
    ("version", "cxx"), [*((version, "g++") for version in VERSIONS), ("2.22", "clang++")]
)
def test_cpu_project(tmp_path, version, cxx):
    assert "a window of 0" in build_and_check("legacy", tmp_path, version, CXX=compiler(cxx))


@pytest.mark.parametrize(("version", "cuda"), [("2.15", 12), ("2.19", 12), ("2.22", 13)])
def test_cuda_project(tmp_path, version, cuda):
    output = build_and_check("legacy_cuda", tmp_path, version, CUDA_HOME=toolkit(cuda))
    assert "got a scalar" in output
    assert binaries.device_code(tmp_path / "legacy_cuda/legacy_cuda/_ops.so") == {"sm_80"}


def probe(addition):
    """Return code that compiles only if the name exists."""
    if addition.name.isupper():
        return f"#ifndef {addition.name}\n#error no {addition.name}\n#endif"
    if addition.name == "perftools":
        return "namespace gpu = perftools::gputools;"
    return f"using ::{addition.name};"


@pytest.mark.parametrize("version", VERSIONS)
def test_the_added_code_and_the_old_paths_compile(tmp_path, version):
    include = site_packages(environments.tensorflow(version)) / "tensorflow/include"
    tensorflow = dataclasses.replace(
        toolchains.TENSORFLOW, version=f"{version}.0", include_dirs=(include,)
    )
    spec = parse_spec("demo._ops", ["op.cc"], {"compat": True})
    overlay = plan_overlay(Target(spec, tensorflow, toolchains.HOST), tmp_path)
    write_files(overlay.files)
    (first,), (last,) = overlay.first, overlay.last

    installed = {h: sections for h, sections in additions().items() if (include / h).is_file()}
    # 2.15 has no platform_manager.h, and later ones no stream_executor_internal.h.
    assert len(installed) >= len(additions()) - 1
    moved = [h for h in changes().moved_headers if (last / h).is_file() and not INNER.search(h)]
    assert "tensorflow/stream_executor/stream.h" in moved
    names = [a for sections in installed.values() for a in sections if a.kind in ("name", "macro")]
    source = tmp_path / "all.cc"
    source.write_text(
        "".join(f'#include "{header}"\n' for header in (*installed, *replacements(), *moved))
        + "".join(f"{probe(name)}\n" for name in names if "GOOGLE_CUDA" not in name.code)
    )
    macros = ("NDEBUG", "EIGEN_USE_THREADS", "TF_MAJOR_VERSION=2", "TF_PATCH_VERSION=0")
    macros += (f"TF_MINOR_VERSION={version[2:]}", 'TF_VERSION_SUFFIX=""')
    folders = (first, include, HEADERS / "llvm_shims", last)
    flags = [*(f"-isystem{value}" for value in folders), *(f"-D{value}" for value in macros)]
    assert run("g++", "-std=c++17", "-Wall", "-fsyntax-only", *flags, source) == ""


@pytest.mark.parametrize("version", ["2.19", "2.22"])
def test_a_proto_source_with_the_protoc_that_the_error_names(project, version):
    project.write(
        "paper/size.proto",
        'syntax = "proto2"; message Size { optional int32 n = 1 [default = 7]; }',
    )
    project.write(
        "paper/config.proto",
        'syntax = "proto2"; import "size.proto"; message Config { optional Size size = 1; }',
    )
    derived = '#include "config.pb.h"\nstruct Mine : Config {};'
    project.write("op.cc", quick_op(value="Mine().size().n()", before=derived))
    project.declare(["op.cc", "paper/*.proto"], compat=True)
    env = {"TF_BUILD_EXT_PYTHON": python_with(version), "PROTOC": "absent"}
    package = re.search(r"libprotobuf=[\d.]+", project.failure(env=env))[0]
    env["PROTOC"] = environments.conda(f"protoc-{version}", package) / "bin/protoc"
    for value in (7, 8):
        proto = project.root / "paper/size.proto"
        proto.write_text(proto.read_text().replace("7", str(value)))
        project.build(env=env)
        project.python(
            f"from demo import _ops; assert _ops.answer() == {value}", python=python_with(version)
        )
