"""What a repository's build files can and cannot do while adopt reads them.

Every command here names only folders that the test has made, by their full paths.
"""

import os
import shutil
import socket
import subprocess
import sys
import time

import psutil
import pytest

from support.old_projects import adopt, op, repository
from support.shell import cli, run, script
from tf_build_ext._adopt import copy
from tf_build_ext._adopt.files import repository_files
from tf_build_ext._cli import main
from tf_build_ext._util.process import is_shell_safe

pytestmark = pytest.mark.compiler

BUILD = "g++ -shared op.cc -o op.so"


@pytest.fixture
def mine(tmp_path):
    folder = tmp_path / "mine"
    assert is_shell_safe(folder)  # A script must not take a part of this path for the whole.
    (folder / "CMakeFiles").mkdir(parents=True)
    for name in ("file", "CMakeCache.txt", "CMakeFiles/file", "built.o"):
        (folder / name).write_text("a")
    return folder


def state(folder):
    """Any change to a file's content, mode, dates or links changes its ctime."""
    return {path: path.lstat().st_ctime_ns for path in (folder, *folder.rglob("*"))}


def marked(tmp_path):
    """Return the processes whose command names this test's own marker."""
    processes = psutil.process_iter(["cmdline"])
    return [p for p in processes if f"{tmp_path}/marker" in (p.info["cmdline"] or ())]


def test_no_reader_changes_a_file_outside_the_copy(tmp_path, mine):
    shell = f"""
        V=$(hostname); T={mine}/"$V"; mkdir -p "$T"; trap "rm -rf {mine}/CMakeFiles" EXIT
        $SUDO rm -rf {mine}
        sed -Ei s/a/b/ {mine}/file; {{ date; }} >> {mine}/file; truncate -s0 {mine}/file
        chmod 0 {mine}/file; touch {mine}/file; mv {mine}/file .; ln {mine}/file hard; echo >> hard
        find {mine} -name file -delete; g++ -c op.cc -o {mine}/new.o
        echo >> outside/file; chmod 0 outside/file linked; echo >> linked; rm outside/file
        ln -s {mine} made; ln -sf {mine}/file "$ADOPT_ABSENT/setup.json"
        mkdir locked; ln -s {mine}/file locked/link; chmod 500 locked
        {BUILD}
    """
    python = f"__import__('shutil').rmtree('{mine}', ignore_errors=True)"
    files = {
        "compile.sh": shell,
        "Makefile": f"$(file >{mine}/new,x)\nmake.so:\n> rm -rf {mine}",
        "CMakeLists.txt": f"""
            add_library(cmake SHARED op.cc)
            execute_process(COMMAND rm -rf {mine})
            write_file({mine}/file b)
        """,
        "BUILD": f"glob.__func__.__globals__['Path']('{mine}/file').unlink()",
        "setup.py": f"{python}\nimport setuptools\nsetuptools.setup()",
        "op.cc": op(),
    }
    project = repository(tmp_path, files)
    for name, target in {"outside": mine, "build": mine, "linked": mine / "file"}.items():
        (project.root / name).symlink_to(target)
    before = state(mine), state(project.root)
    # As a user other than root, adopt has to unlock the folder that the script has locked.
    command = ("unshare", "--map-user=1000", "--map-group=1000", sys.executable, "-m")
    output = run(*command, "tf_build_ext", "adopt", "--dry-run", cwd=project.root)
    assert "op.so, from compile.sh" in output
    for name in ("compile.sh", "Makefile"):
        assert f"{name} was kept from writing outside its copy" in output
    assert "BUILD: OSError: [Errno 30] Read-only file system" in output
    assert (state(mine), state(project.root)) == before


def test_no_reader_reaches_a_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The path of a socket has to be short.
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as local:
        local.bind("socket")
        local.listen()
        setup = f"""
            import os, socket
            os.chdir("{tmp_path}")
            socket.socket(socket.AF_UNIX).connect("socket")
            setup()
        """
        shell = f"echo > /dev/tcp/127.0.0.1/{tcp.getsockname()[1]} || {BUILD}"
        project = repository(tmp_path, {"make.sh": shell, "setup.py": setup, "op.cc": op()})
        assert list(adopt(project)) == ["op.so"]
        assert "setup.py exited with status 1: PermissionError" in project.log
        for server in (tcp, local):
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()


def test_every_process_ends(tmp_path, monkeypatch, capsys):
    daemon = f"bash -c 'for i in {{1..60}}; do sleep 1; done' {tmp_path}/marker &> /dev/null"
    daemons = f"({daemon} &); (setsid {daemon} &)\n"
    files = {"a.sh": f"{daemons}(sleep 0.1; {BUILD}) &", "op.cc": op()}
    project = repository(tmp_path, files)
    assert list(adopt(project)) == ["op.so"]
    assert not marked(tmp_path)

    project.write("a.sh", f"{daemons}{BUILD}; sleep 60")
    monkeypatch.setattr(copy, "TIME_LIMIT", 2)
    main(["adopt", str(project.root)])
    assert "a.sh was stopped at the time limit" in capsys.readouterr().out
    assert not psutil.wait_procs(marked(tmp_path), timeout=30)[1]

    command = [sys.executable, "-m", "tf_build_ext", "adopt", project.root]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        while len(marked(tmp_path)) < 2:
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    assert not psutil.wait_procs(marked(tmp_path), timeout=30)[1]


@pytest.mark.parametrize("is_confined", [True, False])
def test_data_is_not_copied_and_cannot_be_changed(tmp_path, mine, is_confined):
    project = repository(tmp_path, {"op.cc": op(), "weights.bin": "w" * 100_000})
    for number in range(1001):
        project.write(f"images/{number}.jpg", "image")
    for number in range(80):
        project.write(f"labels/{number}.txt", "l" * 60_000)
    (project.root / "outside").symlink_to(mine)
    before = state(project.root), state(mine)
    changes = """
        cat weights.bin images/7.jpg | wc -c
        for file in weights.bin images/7.jpg labels/9.txt outside/file; do
          echo >> "$file"; truncate -s0 "$file"; chmod 0 "$file"; unlink "$file"
        done 2> /dev/null
    """
    with copy.temporary_copy(project.root, repository_files(project.root), is_confined) as made:
        made.reset()
        entries = [os.path.join(top, n) for top, _, names in os.walk(made.root) for n in names]
        assert len(entries) < 100
        assert sum(os.lstat(path).st_size for path in entries) < 4.3e6
        result, _ = made.run(["bash", "-c", changes], ".", "test")
    assert result.output.split()[-1] == ("100005" if is_confined else "0")
    assert (state(project.root), state(mine)) == before


def test_each_build_file_starts_from_the_repository_and_its_edits_are_reported(tmp_path):
    files = {
        "a.sh": "sed -i s/42/43/ op.cc; mv other.cc other.old; g++ -shared *.cc -o a.so",
        "b.sh": f"g++ -shared *.cc -DN=$(echo 24 | rev) -I{tmp_path}/paper/inc -o b.so",
        "c.sh": "env D=-DD make -f c.mk X=$(python2 -c 'print 1')",
        "c.mk": "c.so:\n> g++ -shared op.cc $(D) -DX=$(X) -o $@",
        "op.cc": op(),
        "other.cc": "",
        "inc/any.h": "",
        "op.py": "tf.load_op_library('a.so')\ntf.load_op_library('c.so')",
    }
    project = repository(tmp_path, files)
    assert adopt(project) == {
        "a.so": {"sources": ["op.cc"]},
        "b.so": {
            "sources": ["op.cc", "other.cc"],
            "include-dirs": ["inc"],
            "define-macros": ["N=42"],
        },
        "c.so": {"sources": ["op.cc"], "define-macros": ["D"]},
    }
    assert "-DX=$(python ...) was not understood, and is left out" in project.log
    assert "a.sh edits op.cc" in project.log


@pytest.mark.parametrize("unshare", [None, "echo 'unshare failed: not permitted'; exit 1"])
def test_with_no_sandbox_nothing_runs_unless_the_user_asks(tmp_path, unshare):
    (tools := tmp_path / "bin").mkdir()
    for name in ("bash", "setpriv"):
        (tools / name).symlink_to(shutil.which(name))
    if unshare:
        script(tools / "unshare", unshare)
    project = repository(tmp_path, {"make.sh": f"echo > {tmp_path}/ran; {BUILD}", "op.cc": op()})
    options = {"cwd": project.root, "env": {"PATH": str(tools)}}
    output = cli("adopt", fails=True, **options)
    assert "--no-sandbox" in output
    assert ("not permitted" if unshare else "install util-linux") in output
    assert not (tmp_path / "ran").exists()
    assert "op.so, from make.sh" in cli("adopt", "--no-sandbox", **options)
    assert (tmp_path / "ran").exists()
