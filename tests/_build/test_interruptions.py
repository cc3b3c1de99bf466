"""After an interruption, crash, full disk or concurrent build, the next build is right."""

import contextlib
import itertools
import os
import random
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support.projects import Project, compiled, quick_op
from support.shell import environment, run, script
from support.suites import in_full
from support.venvs import Venv
from support.wheels import contents
from tf_build_ext._package.install import expected_files
from tf_build_ext._util.cache import size_of

pytestmark = pytest.mark.compiler

BUILD = (sys.executable, "setup.py", "build_ext", "--inplace")
# It takes g++ minutes.
ENDLESS = (
    "constexpr long F(int n) { return n < 2 ? 1 : F(n - 1) + F(n - 2); }\nconstexpr long x = F(60);"
)
NO_CONSTEXPR_LIMIT = ["-fconstexpr-ops-limit=99999999999999", "-fconstexpr-cache-depth=0"]
# Kills the build just before the Nth time that it starts a program or puts a file in place.
KILL_AT = """
import os, sys
def count(event, arguments, left=[int(os.environ.get("KILL_AT", -1))]):
    if event in ("os.rename", "subprocess.Popen") and "pycache" not in str(arguments[0]):
        left[0] -= 1
        if left[0] == 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
"""
# Children inherit ignored signals: SIGINT from a test run in the background, SIGHUP under nohup.
WITH_DEFAULT_SIGNALS = """
import os, signal, sys
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
    signal.signal(number, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""
PACKAGE = [path.name for path in expected_files(Path("_ops"), "demo._ops")[1:]]
WHEEL = {"demo/__init__.py", "demo/_ops.so", *(f"demo/_ops/{name}" for name in PACKAGE)}


def start(project, *command, env=None):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(
        [sys.executable, "-c", WITH_DEFAULT_SIGNALS, *map(str, command)],
        cwd=project.root,
        env=environment(env),
        start_new_session=True,
        **output,
    )


def compilers_of(process):
    """Wait until the endless compile runs, and return all of the build's processes."""
    while process.poll() is None:
        found = psutil.Process(process.pid).children(recursive=True)
        with contextlib.suppress(psutil.Error):
            if any(
                "cc1plus" in child.name() and "-fconstexpr-cache-depth=0" in child.cmdline()
                for child in found
            ):
                return found
        time.sleep(0.05)
    raise AssertionError(process.stdout.read())


def alive(processes):
    _, left = psutil.wait_procs(processes, timeout=0.5)
    return [process for process in left if process.status() != psutil.STATUS_ZOMBIE]


def packaged(wheel):
    return {name: data for name, data in contents(wheel).items() if "dist-info" not in name}


@pytest.mark.parametrize("arguments", [[], ["-j2"]], ids=["plain", "with -j"])
@pytest.mark.parametrize(
    "send", [os.killpg, os.kill], ids=["from a terminal", "to the build alone"]
)
def test_ctrl_c_leaves_no_compiler_running(project, send, arguments):
    project.write("endless.cc", ENDLESS)
    project.declare(["op.cc", "endless.cc"], extra_compile_args=NO_CONSTEXPR_LIMIT)
    build = start(project, *BUILD, *arguments)
    processes = compilers_of(build)
    send(build.pid, signal.SIGINT)
    assert "Traceback" not in build.communicate(timeout=30)[0]
    assert build.returncode != 0
    assert alive(processes) == []


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGTERM), (os.kill, signal.SIGHUP)]
)
def test_a_terminated_build_keeps_its_finished_objects(project, send, number):
    project.write("endless.cc", ENDLESS)
    project.declare(["op.cc", "endless.cc"], extra_compile_args=NO_CONSTEXPR_LIMIT)
    build = start(project, *BUILD, env={"MAX_JOBS": 1})
    assert any("compiling op.cc" in line for line in build.stdout)
    processes = compilers_of(build)
    send(build.pid, number)
    assert "Traceback" not in build.communicate(timeout=30)[0]
    assert build.returncode == -number
    assert alive(processes) == []
    project.write("endless.cc", "")
    assert compiled(project.build()) == ["endless.cc"]


def test_a_projects_old_variants_leave_the_cache_first(tmp_path, new_cache):
    env = {"TF_BUILD_EXT_CACHE_DIR": new_cache(tmp_path / "cache")}
    small, large = Project.new(tmp_path / "small"), Project.new(tmp_path / "large")
    small.build(env=env)
    large.write("op.cc", quick_op(before="char table[1 << 20] = {1};"))
    large.patched("import tf_build_ext._util.cache as cache; cache.SIZE_LIMIT = 5 << 20")
    for variant in range(1, 5):
        large.build(env={**env, "CPPFLAGS": f"-DVARIANT={variant}"})
        assert size_of(tmp_path / "cache") <= 5 << 20
    assert compiled(small.build(env=env)) == []
    assert compiled(large.build(env={**env, "CPPFLAGS": "-DVARIANT=4"})) == []


def test_a_compiler_that_outlives_a_killed_build_cannot_spoil_the_next(project, tmp_path):
    started, go, done = (tmp_path / name for name in ("started", "go", "done"))
    late = (
        f'case "$*" in *op.cc*) if mkdir {started} 2>/dev/null; then\n'
        f"until [ -e {go} ]; do sleep 0.1; done\n"
        f'g++ "$@" -DSTALE >/dev/null 2>&1; touch {done}; exit; fi;; esac\n'
        'exec g++ "$@"'
    )
    env = {"CXX": script(tmp_path / "cxx", late)}
    project.write(
        "op.cc",
        quick_op(
            value="VALUE", before="#ifdef STALE\n#define VALUE 1\n#else\n#define VALUE 2\n#endif"
        ),
    )
    build = start(project, *BUILD, env=env)
    while not started.exists():
        time.sleep(0.05)
    build.kill()
    build.communicate()
    project.build(env=env)
    go.touch()
    while not done.exists():
        time.sleep(0.05)
    assert compiled(project.build(env=env)) == []
    assert project.answer() == 2


@pytest.mark.parametrize("stride", [4, in_full(1)])
def test_after_kill_9_at_each_stage(project, stride):
    project.patched(KILL_AT)
    for moment in itertools.count(stride, stride):
        project.write("op.cc", quick_op(value=moment))
        killed = start(project, sys.executable, "setup.py", "bdist_wheel", env={"KILL_AT": moment})
        killed.communicate()
        if killed.returncode == 0:
            break
        assert killed.returncode == -9
        project.run_setup("bdist_wheel")
        files = packaged(*project.root.glob("dist/*.whl"))
        assert set(files) == WHEEL
        assert f"answer={moment}\0".encode() in files["demo/_ops.so"]
    assert moment > 6


@pytest.mark.parametrize("full", [in_full("cache"), "project"])
def test_after_a_full_disk(project, tmp_path, new_cache, full):
    disk = tmp_path / "disk"
    disk.mkdir()
    cache, root = (
        (disk / "cache", project.root)
        if full == "cache"
        else (new_cache(tmp_path / "cache"), disk / "project")
    )
    build = f"cd {root} && {shlex.join(BUILD)}"
    # Each try has more room, so the disk fills up at a later stage.
    commands = f"""
        mount -t tmpfs -o size=4m tmpfs {disk} && cp -R {project.root} {disk} || exit
        for room in 0 8 20 40 64 100; do
          rm -f {disk}/filler
          head -c $(( $(df --output=avail {disk} | tail -1) - room ))k /dev/zero > {disk}/filler
          ({build}) || echo "failed with $room"
        done
        rm {disk}/filler
        {build} && cp -R demo {tmp_path}
    """
    log = run(
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        commands,
        env={"TF_BUILD_EXT_CACHE_DIR": cache},
    )
    assert "Traceback" not in log
    failures = re.findall(r"(?s)running build_ext((?:(?!running build_ext).)*)failed with", log)
    assert len(failures) >= 3
    assert all(
        re.search("No space left|is full", failure.rpartition("\nerror: ")[2])
        for failure in failures
    ), log
    Project(tmp_path).python("from demo import _ops; assert _ops.answer() == 42")


@pytest.mark.parametrize("damage", [in_full("emptied"), "garbled with its date kept"])
def test_after_damage_to_the_cache(project, tmp_path, new_cache, damage):
    env = {"TF_BUILD_EXT_CACHE_DIR": new_cache(tmp_path / "cache")}
    project.build(env=env)
    good = (project.root / "demo/_ops.so").read_bytes()
    for suffixes in [(".o",), (".so", ".2"), (".d", ".c"), (".json",)]:
        paths = [path for path in (tmp_path / "cache").rglob("*") if path.suffix in suffixes]
        assert paths
        for path in paths:
            before = path.stat()
            path.write_bytes(
                random.Random(0).randbytes(0 if damage == "emptied" else before.st_size)
            )
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        project.build(env=env)
        assert (project.root / "demo/_ops.so").read_bytes() == good


def test_builds_of_one_project_at_once(project, tmp_path):
    wheel = (sys.executable, "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check")
    builds = [start(project, *wheel, f"--outdir={tmp_path}/{n}") for n in (1, 2)]
    builds += [start(project, *BUILD) for _ in (1, 2)]
    for build in builds:
        log = build.communicate()[0]
        assert build.returncode == 0, log
    first, second = map(packaged, tmp_path.glob("[12]/*.whl"))
    assert first == second
    assert set(first) >= WHEEL
    assert project.answer() == 42


@pytest.mark.pip
@pytest.mark.suite(name="installers")
def test_a_read_only_source_tree_and_home(project, tmp_path, wheelhouse):
    venv = Venv(tmp_path / "venv")
    home, temporary = tmp_path / "home", tmp_path / "tmp"
    for folder in (home, temporary):
        folder.mkdir()
    before = sorted(project.root.rglob("*"))
    run("chmod", "-R", "a-w", home, project.root)
    # root writes anywhere, unless it gives that right up.
    user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    env = {"HOME": home, "XDG_CACHE_HOME": "", "TF_BUILD_EXT_CACHE_DIR": "", "TMPDIR": temporary}
    install = (venv.python, "-m", "pip", "install", "--no-index", "--find-links", wheelhouse)
    for _ in ("first", "again"):
        run(*user, *install, project.root, env=env)
    assert "Permission denied" in run(*user, *BUILD, cwd=project.root, env=env, fails=True)
    run("chmod", "-R", "u+w", home, project.root)
    assert sorted(project.root.rglob("*")) == before
    assert list(home.iterdir()) == []
    venv.run("from demo import _ops; assert _ops.answer() == 42")


@pytest.mark.nvcc
def test_odd_encodings_and_linked_sources(project, tmp_path):
    def odd(text):
        return b"\xef\xbb\xbf// caf\xe9\r\n" + text.replace("\n", "\r\n").encode()

    real = tmp_path / "elsewhere.cc"
    real.write_bytes(odd(quick_op()) + b"#warning d\xe9j\xe0 vu\r\n")
    (project.root / "op.cc").unlink()
    (project.root / "op.cc").symlink_to(real)
    (tmp_path / "else where.cu").write_bytes(odd("__global__ void Kernel() {}\n"))
    (project.root / "kernel.cu").symlink_to(tmp_path / "else where.cu")
    project.declare(["op.cc", "kernel.cu"], cuda_archs=["8.0"])
    ascii_only = {"LC_ALL": "C", "PYTHONIOENCODING": "ascii:strict", "PYTHONUTF8": 0}
    log = project.build(env=ascii_only)
    assert re.search(r"#warning d.+j.+ vu", log)
    assert "Logging error" not in log
    real.write_bytes(odd(quick_op(value=7)))
    assert compiled(project.build()) == ["op.cc"]
    assert project.answer() == 7
    real.write_bytes(b"#error d\xe9j\xe0 vu\n")
    assert "compiling op.cc failed" in project.failure(env=ascii_only)
