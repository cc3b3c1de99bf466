"""Builds of portable ops."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.binaries import dynamic
from support.projects import Project, compiled, compiler_warnings, quick_op
from support.shell import cli, run, script
from support.steps import link_library
from tf_build_ext._model import PUBLIC_HEADERS

pytestmark = pytest.mark.compiler

TOTAL = """
#include <tf_build_ext/op.h>
TFOP(Total).Input("x: float[n]").Output("y: float[]");
void Total(tfop::Cpu& cpu, tfop::In<float> x, tfop::Out<float> y) {
  y[0] = cpu.State<float>(100.0f) + cpu.threads() * 0 + tfop::Vectorize([=] {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < x.size(); ++i) sum += x[i];
    return sum;
  })();
}
TFOP_KERNEL(Total, Total);
"""
LANES = """
TFOP(Lanes).Input("x: int32[]").Output("y: int32[]");
void Lanes(tfop::Cpu&, tfop::In<int32_t> x, tfop::Out<int32_t> y) {
  const auto scale = [](int value, auto lanes) { return value * decltype(lanes)::value; };
  y[0] = tfop::Vectorize(scale)(x[0]);
}
TFOP_KERNEL(Lanes, Lanes);
"""


def portable(project, source=TOTAL, **options):
    project.write("op.cc", source)
    project.declare(stable_abi=True, **options)
    return project


def test_no_build_imports_tensorflow_and_an_edit_compiles_one_source(project, tmp_path, new_cache):
    spy = project.write(
        "spy/sitecustomize.py",
        "import sys\n"
        "def spy(event, details):\n"
        "    if event == 'import' and details[0].startswith('tensorflow'):\n"
        f"        open({str(project.root / 'imported')!r}, 'w').close()\n"
        "sys.addaudithook(spy)\n",
    )
    env = {"PYTHONPATH": spy.parent, "TF_BUILD_EXT_CACHE_DIR": new_cache(tmp_path / "cache")}
    project.write("op.cc", TOTAL)
    assert "loads, with Total (CPU)" in project.build(env=env)
    project.write("op.cc", TOTAL.replace("100.0f", "200.0f"))

    log = project.build(env=env)

    assert compiled(log) == ["op.cc"]
    assert "runtime" not in log
    assert not (project.root / "imported").exists()
    assert "tensorflow" not in str(dynamic(project.root / "demo/_ops.so", "NEEDED"))
    code = "from demo import _ops; assert _ops.total([1.0, 2.0]) == 203"
    project.python(code, env={"TF_BUILD_EXT_CACHE_DIR": tmp_path / "cache"})


def test_a_library_that_turns_out_to_need_tensorflow_links_it(project):
    call = 'extern "C" void* TF_NewStatus(); void* Status() { return TF_NewStatus(); }\n'
    project.write("helper.cc", call)
    run("g++", "-shared", "-fPIC", "helper.cc", "-o", "demo/libhelper.so", cwd=project.root)
    helper = {"libraries": ["helper"], "library_dirs": ["demo"]}
    for code, options in (
        (call, {}),
        ("void* Status(); void* Use() { return Status(); }", helper),
    ):
        project.write("op.cc", TOTAL + code)
        project.declare(runtime_library_dirs=["$ORIGIN"], **options)
        assert "loads, with Total (CPU)" in project.build()
        assert "libtensorflow_framework.so.2" in dynamic(project.root / "demo/_ops.so", "NEEDED")


def test_the_description_lists_the_kernels_that_tensorflow_would(project):
    source = """
        #include <tf_build_ext/op.h>
        TFOP(Cast2).Input("x: A").Output("y: B[]").Attr("A: type").Attr("B: type");
        template <class A, class B> void Cast(tfop::Cpu&, tfop::In<A>, tfop::Out<B>) {}
        TFOP_KERNELS(Cast2, Cast, tfop::Types<bool, tfop::Half>, tfop::Types<double>);
    """
    listed = []
    for text in (source, quick_op(before=source)):
        project.write("op.cc", text)
        project.build()
        listed.append([k for k in project.library()["kernels"] if k["op"] == "Cast2"])
    assert listed[0] == listed[1]
    assert listed[0][0]["constraints"] == {"A": ["DT_BOOL"], "B": ["DT_DOUBLE"]}


def test_projects_share_the_runtime_unless_their_flags_differ(tmp_path):
    logged = tmp_path / "commands"
    env = {"CXX": script(tmp_path / "cxx", f'echo "$@" >> {logged}; exec g++ "$@"')}

    def compiles_runtime(name, *flags):
        logged.write_text("")
        root = portable(Project.new(tmp_path / name)).root
        options = {"stable_abi": True, "extra_compile_args": ["-O0", *flags]}
        link_library(root, ["op.cc"], options, env)
        describe = "import ctypes; ctypes.CDLL('./linked.so').tfop_describe()"
        run(sys.executable, "-c", describe, cwd=root)
        return "all.cc -MD" in logged.read_text()

    assert compiles_runtime("first")
    assert not compiles_runtime("second")
    assert compiles_runtime("another_abi", "-D_GLIBCXX_DEBUG")
    for kept in Path(os.environ["TF_BUILD_EXT_CACHE_DIR"]).glob("runtimes/*/*.o"):
        if kept.name == next(tmp_path.glob("first/work/objects/all.cc-*.o")).name:
            kept.write_bytes(b"damaged")
    assert compiles_runtime("after_damage")


def test_an_empty_cache_compiles_the_runtime_once_while_tensorflow_is_asked(project, tmp_path):
    logged = tmp_path / "commands"
    compiler = script(tmp_path / "cxx", f'echo "$@" >> {logged}; exec g++ "$@"')
    env = {"CXX": compiler, "TF_BUILD_EXT_CACHE_DIR": tmp_path / "cache", "MAX_JOBS": 2}
    portable(project, extra_compile_args=["-O0"]).build(env=env)
    (output,) = re.findall(r"all\.cc -MD .* -o (.*)", logged.read_text())
    assert not output.startswith(str(tmp_path / "cache"))


def test_vectorize_has_wide_sums_and_each_gives_the_result(project):
    portable(project, TOTAL + LANES).build()
    code = run("objdump", "--disassemble", project.root / "demo/_ops.so")
    assert set(re.findall(r"addps .*%([xyz]mm)", code)) == {"xmm", "ymm", "zmm"}
    flags = Path("/proc/cpuinfo").read_text().split()
    widest = 16 if "avx512vl" in flags else 8 if "avx2" in flags else 4
    for isa, lanes in (("baseline", 4), ("avx2", 8), ("avx512", 16)):
        project.python(f"""
            import os
            from demo import _ops
            os.environ["TFOP_MAX_ISA"] = {isa!r}
            assert _ops.total([1.0] * 1001) == 1101
            assert _ops.lanes(10) == {10 * min(lanes, widest)}
        """)
    code = "import os; from demo import _ops; os.environ['TFOP_MAX_ISA'] = 'mmx'; _ops.lanes(1)"
    assert '"mmx". Set it to baseline, avx2 or avx512' in project.python(code, fails=True)


def test_two_releases_of_the_header_share_a_process(project, tmp_path):
    later = Project.new(tmp_path / "later")
    headers = shutil.copytree(PUBLIC_HEADERS, later.root / "include") / "tf_build_ext/core"
    for name, start in (
        ("definition.h", "struct Op {"),
        ("registry.h", "struct Registry {"),
        ("bound_kernel.h", "struct BoundKernel {"),
    ):
        text = (headers / name).read_text()
        assert start in text
        (headers / name).write_text(text.replace(start, f"{start} char added[200] = {{}};"))
    # Without optimization, each inline function has a symbol that the other library could bind to.
    options = {"extra_compile_args": ["-O0"]}
    portable(project, **options).build()
    portable(
        later, TOTAL.replace("Total", "LaterTotal"), include_dirs=["include"], **options
    ).build()
    project.python(f"""
        import ctypes, tensorflow as tf
        from demo import _ops
        ctypes.CDLL(_ops.library_path, ctypes.RTLD_GLOBAL)
        later = tf.load_op_library({str(later.root / "demo/_ops.so")!r})
        assert _ops.total([1.0]) == 101 and later.later_total([2.0]) == 102
    """)


@pytest.fixture(scope="module")
def total(once):
    return Project(once("total", lambda folder: portable(Project.new(folder)).build()))


def test_a_package_gets_only_the_loader_code_that_it_needs(total, project):
    project.build()
    classic, on_header = ({x.name for x in p.root.glob("demo/_ops/*")} for p in (project, total))
    assert {"_gradients.py", "_xla.py"} <= on_header - classic
    assert not {"_cuda.py", "_gpus.py"} & on_header


def test_a_library_loads_without_tensorflow_and_registers_when_that_has_come(total):
    code = """
        import ctypes, sys
        library = ctypes.CDLL("./demo/_ops.so")
        library.tfop_register.restype = ctypes.c_bool
        assert not library.tfop_register()
        assert "libtensorflow" not in open("/proc/self/maps").read()
        print("first", flush=True)
        from demo import _ops
        assert _ops.total([1.0]) == 101 and library.tfop_register()
    """
    assert total.python(code, fresh=True).startswith("first\n")


def test_a_second_copy_does_not_break_the_op_and_another_build_is_refused(total, tmp_path):
    for name in ("bare", "second", "other"):
        shutil.copytree(
            total.root / "demo", tmp_path / name, ignore=shutil.ignore_patterns("inputs.json")
        )
    other = tmp_path / "other/_ops.so"
    (build_id,) = re.findall(r"Build ID: (\w+)", run("readelf", "--notes", other))
    other.write_bytes(other.read_bytes().replace(bytes.fromhex(build_id), bytes(20)))
    code = f"""
        import pytest, sys, tensorflow as tf
        sys.path.append({str(tmp_path)!r})
        from demo import _ops
        tf.load_op_library({str(tmp_path / "bare/_ops.so")!r})
        for _ in range(2):
            with pytest.raises(ImportError, match="registers the op Total, which demo._ops"):
                import other._ops
        import second._ops
        assert _ops.total([1.0]) == second._ops.total([1.0]) == 101
    """
    total.python(code)


def test_a_makefile_needs_only_the_header(project):
    flags = cli("flags", "--cflags").split()
    # With -I in place of -isystem, the header's own warnings would show.
    flags = [flag for flag in flags if flag != f"-isystem{PUBLIC_HEADERS}"]
    strict = (f"-I{PUBLIC_HEADERS}", "-Wextra", "-Wshadow", "-Wpedantic")
    source = project.write("op.cc", TOTAL)
    log = run("g++", *flags, *strict, "-shared", source, "-o", project.root / "op.so")
    assert compiler_warnings(log) == []
    project.python(
        "import tensorflow as tf; assert tf.load_op_library('./op.so').total([1.]) == 101"
    )
