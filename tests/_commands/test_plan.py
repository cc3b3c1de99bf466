import dataclasses
from pathlib import Path

import pytest

from support.toolchains import CUDA, HOST, TENSORFLOW, commands, plan
from tf_build_ext._config.flags import raise_standard


def test_each_suffix_gets_its_compiler():
    found = commands(["a.cc", "b.cpp", "c.cxx", "d.c", "e.cu", "a.cu.cc"])
    assert {name: Path(command[0]).name for name, command in found.items()} == {
        **dict.fromkeys(["a.cc", "b.cpp", "c.cxx"], "g++"),
        "d.c": "gcc",
        **dict.fromkeys(["e.cu", "a.cu.cc"], "nvcc"),
    }


def test_tensorflows_flags_reach_both_compilers_in_a_debug_build_too():
    options = {"include_dirs": ["inc"], "define_macros": [("A", 1), ("B", None)]}
    for command in commands(
        ["a.cc", "a.cu"], {**options, "undef_macros": ["C"]}, debug=True
    ).values():
        assert {
            *("-std=c++17", "-D_GLIBCXX_USE_CXX11_ABI=1", "-DEIGEN_MAX_ALIGN_BYTES=64"),
            *("-DNDEBUG", "-DTF_MINOR_VERSION=22", "-DGOOGLE_CUDA=1", "-isystem/tf/include"),
            *("-Iinc", "-DA=1", "-DB", "-UC", "-g"),
        } <= set(command)


def test_a_cpu_build_has_no_trace_of_cuda():
    steps = plan(["a.cc", "a.cu"], {"cuda_libraries": ["cufft"]}, cuda=None)
    words = " ".join(word for step in (*steps.objects, steps.link) for word in step.command)
    assert "cuda" not in words.lower()
    assert "cufft" not in words


def test_each_kind_of_flag_goes_to_its_own_compiler():
    env = {name: f"-D{name}" for name in ("CPPFLAGS", "CFLAGS", "CXXFLAGS", "CUDAFLAGS", "LDFLAGS")}
    options = {"extra_compile_args": ["-host", "-std=c++20"], "extra_nvcc_args": ["-device"]}
    found = commands(["a.cc", "b.c", "c.cu"], options, env)
    found["link"] = plan(["a.cc"], options, env).link.command
    given = {*env.values(), "-host", "-device", "-std=c++20"}
    assert {name: given & set(command) for name, command in found.items()} == {
        "a.cc": {"-DCPPFLAGS", "-DCXXFLAGS", "-host", "-std=c++20"},
        "b.c": {"-DCPPFLAGS", "-DCFLAGS", "-host"},
        "c.cu": {"-DCPPFLAGS", "-DCUDAFLAGS", "-device"},
        "link": {"-DLDFLAGS"},
    }


def test_a_sources_own_args_come_last_and_reach_no_other():
    sources = ["a.cc", "a.cu", *({"path": p, "args": ["-own"]} for p in ("b.cc", "b.c", "b.cu"))]
    found = commands(sources, {"extra_compile_args": ["-all"], "extra_nvcc_args": ["-all"]})
    assert {name: [w for w in words if w in ("-all", "-own")] for name, words in found.items()} == {
        **{name: ["-all"] for name in ("a.cc", "a.cu")},
        **{name: ["-all", "-own"] for name in ("b.cc", "b.c", "b.cu")},
    }


def test_a_dual_source_gets_the_host_compilers_flags_from_either_compiler():
    given = ["-Wextra", "-flto", "-std=gnu++20", "-include", "x.h", "-march=native"]
    options = {"dual_sources": [{"path": "a.cu", "args": ["-own"]}], "extra_compile_args": given}
    host = commands([], options, cuda=None)["a.cu"]
    assert host[0] == "g++"
    assert " ".join([*given, "-own"]) in " ".join(host)
    assert "-x c++" in " ".join(host)
    nvcc = " ".join(commands([], options)["a.cu"])
    assert " -std=c++20 -include x.h -Xcompiler -march=native -Xcompiler -own -x cu " in nvcc
    assert "-Wextra" not in nvcc
    assert "-flto" not in nvcc


def test_objects_stay_apart_and_inside_the_build_folder():
    outputs = [step.output for step in plan(["a.cc", "a.cu.cc", "x/a.cc", "../a.cc"]).objects]
    assert len(set(outputs)) == len(outputs)
    assert all(path.is_relative_to("/work") and ".." not in path.parts for path in outputs)


def test_a_shared_source_is_one_step_unless_its_flags_differ():
    first, second = (plan(["a.cc"], name=name).objects[0] for name in ("one", "two"))
    assert first == second
    assert plan(["a.cc"], {"define_macros": [("A", None)]}).objects[0].output != first.output


@pytest.mark.parametrize(
    ("part", "value", "rebuilt"),
    [
        ("host", HOST, {"a.cc", "a.cu"}),
        ("tensorflow", TENSORFLOW, {"a.cc", "a.cu"}),
        ("cuda", CUDA, {"a.cu"}),
    ],
)
def test_a_tool_upgraded_in_place_changes_what_it_touches(part, value, rebuilt):
    before = commands(["a.cc", "a.cu"])
    after = commands(["a.cc", "a.cu"], **{part: dataclasses.replace(value, fingerprint="new")})
    assert {name for name in before if before[name] != after[name]} == rebuilt


def test_the_link_puts_cuda_before_a_stub_for_tensorflow():
    link = plan(["a.cc", "a.cu"]).link.command
    files = [Path(word).name for word in link if ".so" in word or word.endswith(".a")]
    assert files[:3] == ["libcufft.so", "libcudart_static.a", "libtensorflow_framework.so.2"]
    assert not any(word.startswith("/tf") for word in link)


def test_file_names_never_become_options():
    for command in commands(["-o.cc", "@rsp.cu"]).values():
        assert command[command.index("-c") + 1].startswith("./")


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("-std=c++11", "-std=c++17"),
        ("--std=gnu++0x", "--std=gnu++17"),
        ("-std=c++98", "-std=c++17"),
        ("-std c++14", "-std c++17"),
        ("-Xcompiler -fPIC,-std=c++1y", "-Xcompiler -fPIC,-std=c++17"),
        ("/std:c++14", "/std:c++17"),
        ("-std=c++1z", "-std=c++1z"),
        ("-std=c++20", "-std=c++20"),
        ("-std=c11 -DNAME=c++11", "-std=c11 -DNAME=c++11"),
    ],
)
def test_a_standard_is_raised_to_tensorflows(given, used):
    assert raise_standard("c++17", given.split()) == used.split()


@pytest.mark.parametrize(
    ("options", "is_shared"),
    [
        ({}, True),
        ({"extra_compile_args": ["-O3", "-march=native", "-fsanitize=address,undefined"]}, True),
        ({"include_dirs": ["/opt/include"], "depends": ["table.txt"]}, True),
        ({"include_dirs": ["include"]}, False),
        ({"extra_compile_args": ["-include", "config.h"]}, False),
        ({"extra_compile_args": ["-Wp,-Iinclude"]}, False),
        ({"extra_compile_args": ["-fprofile-arcs"]}, False),
    ],
)
def test_the_runtime_is_shared_unless_its_command_names_a_projects_file(options, is_shared):
    steps = plan(["a.cc"], options, includes_op_header=True).objects
    (runtime,) = (step for step in steps if "runtime" in step.description)
    assert runtime.is_shared == is_shared
