"""Sources in the style of TensorFlow 1.x, built unedited."""

import pytest

from support.binaries import CUDA13
from support.projects import PROJECTS, Project, compiled, compiler_warnings, quick_op
from support.shell import cli, script
from tf_build_ext._util.binaries import read_binary

pytestmark = pytest.mark.compiler


@pytest.mark.suite(name="legacy")
def test_an_old_cpu_project(tmp_path):
    project = Project.copy(PROJECTS / "legacy", tmp_path / "legacy")
    assert compiler_warnings(project.build()) == []
    assert "a window of 0" in project.python("import check")
    source = "window_sum.cc"
    assert (project.root / source).read_bytes() == (PROJECTS / "legacy" / source).read_bytes()
    assert compiled(project.build()) == []


def last_lines(output):
    return "\n".join(output.splitlines()[-8:])


def test_an_old_name_without_compat(project):
    old = '#include "absl/status/status.h"\nusing absl::Status;\nauto ok = Status::OK();'
    project.write("op.cc", quick_op(before=old))
    output = project.build(fails=True)
    assert "is not a member of" in output
    assert "absl::OkStatus()" in last_lines(output)
    assert "compat=True" in last_lines(output)


@pytest.mark.nvcc
def test_an_old_path_without_compat_under_nvcc(project):
    project.write("kernel.cu", '#include "cuda/include/cuda.h"\n__global__ void Kernel() {}\n')
    project.declare(["op.cc", "kernel.cu"], cuda="required", cuda_archs=["8.0"])
    remedy = last_lines(project.build(fails=True))
    assert "cuda/include/cuda.h is an old path: include cuda.h" in remedy
    assert "compat=True" in remedy


def test_what_needs_porting_gets_a_hint_with_compat(project):
    stream = '#include "tensorflow/stream_executor/stream.h"\n'
    call = "void Multiply(stream_executor::Stream* stream) { stream->ThenBlasGemm(); }"
    project.write("op.cc", quick_op(before=stream + call))
    project.declare(compat=True)
    remedy = last_lines(project.build(fails=True))
    assert "Call cuBLAS" in remedy
    assert "compat=True" not in remedy


@pytest.mark.nvcc
def test_the_driver_api_links_with_no_driver_or_stub(project):
    call = "#include <cuda.h>\nint Current() { CUcontext now; return cuCtxGetCurrent(&now); }"
    call += "\nint Free() { return cuMemFree(0); }"
    project.write("op.cc", quick_op(before=call))
    log = cli(
        "build", "op.cc", "-o", "op.so", "-lcuda", cwd=project.root, env={"CUDA_HOME": CUDA13}
    )
    assert "loads only where NVIDIA's driver (libcuda.so.1) is installed" in log
    binary = read_binary(project.root / "op.so")
    assert "libcuda.so.1" in binary.needed
    assert binary.run_paths == []


@pytest.mark.nvcc
@pytest.mark.suite(name="full")
def test_the_hint_for_thrust_in_host_code_works(project):
    code = "#include <thrust/execution_policy.h>\n#include <thrust/reduce.h>\n"
    project.write(
        "op.cc",
        quick_op(
            before=f"{code}int Sum(int* p) {{ return thrust::reduce(thrust::host, p, p + 2); }}"
        ),
    )
    assert 'set cuda="required", and undef_macros=["GOOGLE_CUDA"]' in project.failure()
    project.declare(cuda="required", undef_macros=["GOOGLE_CUDA"])
    project.build()


def test_a_proto_source_names_the_protoc_that_it_needs(project, tmp_path):
    project.write("config.proto", 'syntax = "proto3";')
    project.declare(["op.cc", "config.proto"])
    message = project.failure(env={"PROTOC": script(tmp_path / "protoc", "echo libprotoc 3.6.1")})
    assert "takes only the code of protoc 31.1" in message
    assert "is libprotoc 3.6.1" in message
    assert "libprotobuf=6.31.1" in message


def test_an_old_generated_header_does_not_hide_the_new_one(project, tmp_path):
    project.write("config.proto", 'syntax = "proto3";')
    project.write("config.pb.h", "// old")
    project.declare(["op.cc", "config.proto"])
    body = '[ "$1" = --version ] && echo libprotoc 31.1 || echo // new > "${2#*=}/config.pb.h"'
    message = project.failure(env={"PROTOC": script(tmp_path / "protoc", body)})
    assert "config.pb.h would hide the config.pb.h that the build generates" in message
