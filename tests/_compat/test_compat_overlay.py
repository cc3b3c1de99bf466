"""The generated headers, for small made-up installations."""

import dataclasses
import re

import pytest

from support.toolchains import CUDA, HOST, TENSORFLOW, TOOLKIT
from tf_build_ext._compat import additions as shims
from tf_build_ext._compat.overlay import plan_overlay
from tf_build_ext._config.options import parse_spec
from tf_build_ext._model import CudaLibrary, Target
from tf_build_ext._shared._file_state import state_of
from tf_build_ext._util.files import write_files

STATUS = "absl/status/status.h"
ERRORS = "tensorflow/core/platform/errors.h"
HELPER = "tensorflow/core/util/{}_kernel_helper.h"


def guarded(code):
    return f"// A licence.\n#ifndef GUARD\n#define GUARD\n{code}\n#endif  // GUARD\n"


def install(folder, headers):
    for name, text in headers.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode("latin-1"))
    return folder


def contents(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_text("latin-1") for path in files}


@pytest.fixture
def make(tmp_path):
    def make(headers, cuda=None, version="2.22.0"):
        include = install(tmp_path / "include", headers)
        tensorflow = dataclasses.replace(TENSORFLOW, include_dirs=(include,), version=version)
        spec = parse_spec("demo._ops", ["op.cc"], {"compat": True})
        overlay = plan_overlay(Target(spec, tensorflow, HOST, cuda), tmp_path / "cache")
        write_files(overlay.files)
        assert contents(include).items() >= headers.items()
        return *overlay.first, *overlay.last

    return make


def test_a_member_goes_into_its_class(make):
    code = "class Status;\nclass StatusOther {\n};\nclass ABSL_X Status final {\n int r\xe9p;\n};"
    first, _ = make({STATUS: guarded(f"// OK() is gone.\n{code}\nclass Later {{\n}};")})
    inside = re.search(r"(?s)r\xe9p;\n public:(.*)\n};\nclass Later", contents(first)[STATUS])
    assert "static Status OK()" in inside[1]


def test_a_member_that_exists_is_not_added(make):
    code = "class Status {\n static Status OK();\n void F() { other.error_message(); }\n};"
    text = contents(make({STATUS: guarded(code)})[0])[STATUS]
    assert text.count("Status OK()") == 1
    assert "error_message() const" in text


def test_names_are_added_one_by_one_inside_the_guard(make):
    text = contents(make({ERRORS: guarded("using tsl::errors::IsAborted;")})[0])[ERRORS]
    assert "using ::absl::IsNotFound;" in text
    assert "absl::IsAborted" not in text
    assert text.endswith("}\n#endif  // GUARD\n")


def test_a_header_that_needs_nothing_is_not_copied(make):
    header = "tensorflow/core/framework/type_index.h"
    assert contents(make({header: guarded("TypeIndex MakeTypeIndex();")})[0]) == {}


def test_a_tensorflow_with_its_own_status_gets_no_additions(make):
    assert contents(make({ERRORS: guarded("")}, version="2.3.0")[0]) == {}


def test_lost_includes_come_back_if_they_are_installed(make):
    sharder = "tensorflow/core/util/work_sharder.h"
    first, _ = make({sharder: guarded(""), "tensorflow/core/lib/strings/strcat.h": ""})
    included = re.findall("#include <(tensorflow.*)>", contents(first)[sharder])
    assert included == ["tensorflow/core/lib/strings/strcat.h"]


def test_old_paths_lead_to_what_is_installed_and_hide_nothing(make):
    kept = ["third_party/eigen3/Eigen/Core", "tensorflow/core/util/ptr_util.h"]
    new = ["Eigen/Core", "Eigen/Dense", "xla/stream_executor/cuda/new.h", HELPER.format("gpu")]
    last = contents(make(dict.fromkeys([*kept, *new], ""))[1])
    assert {path: text for path, text in last.items() if path not in shims.replacements()} == {
        "third_party/eigen3/Eigen/Dense": "#include <Eigen/Dense>\n",
        "tensorflow/stream_executor/cuda/new.h": "#include <xla/stream_executor/cuda/new.h>\n",
        HELPER.format("cuda"): f"#include <{HELPER.format('gpu')}>\n",
    }
    assert last.keys().isdisjoint(kept)


def test_bazels_paths_lead_to_the_toolkit(make, tmp_path):
    toolkit = install(tmp_path / "cuda", {"cuda.h": "", "zlib.h": "", "cccl/cub/warp/a.cuh": ""})
    cuda = dataclasses.replace(
        CUDA,
        toolkit=dataclasses.replace(TOOLKIT, include_dirs=(toolkit, toolkit / "cccl")),
        libraries=(CudaLibrary(tmp_path, install(tmp_path / "fft", {"cufft.h": ""})),),
    )
    last = contents(make({"third_party/gpus/cuda/include/cuda.h": ""}, cuda)[1])
    assert last["cuda/include/cuda.h"] == "#include <cuda.h>\n"
    assert last["third_party/gpus/cuda/include/cufft.h"] == "#include <cufft.h>\n"
    assert last["gpu/cub/warp/a.cuh"] == "#include <cub/warp/a.cuh>\n"
    assert last.keys().isdisjoint({"cuda/include/zlib.h", "third_party/gpus/cuda/include/cuda.h"})


def test_the_folder_is_reused_mended_and_named_after_its_content(make):
    first, _ = make({ERRORS: guarded("")})
    written, text = state_of(first / ERRORS), contents(first)
    assert make({})[0] == first
    assert state_of(first / ERRORS) == written
    (first / ERRORS).write_bytes(b"\0")
    assert contents(make({})[0]) == text
    assert make({ERRORS: guarded("int upgraded;")})[0] != first


def test_each_section_of_the_additions_is_read():
    for header, sections in shims.additions().items():
        assert sections, header
        for section in sections:
            assert not re.search(r"// (always|member|name|macro|constructor)\b", section.code)
            assert section.code.strip()
