"""A temporary copy of a repository, in which its build files run without building anything."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._util.errors import BuildError
from .._util.files import read_or_empty
from .._util.process import Process, Result
from .files import Layout, is_source, remove_tree, repository_files
from .model import UNKNOWN_ANSWER, Command
from .sandbox import check_sandbox, confined, unconfined

TIME_LIMIT = 60
_LARGEST_GENERATED = 1 << 16  # It goes into pyproject.toml.
# A program such as xargs looks for these on PATH, where bash's functions do not reach.
_RECORDERS = ("nvcc", "g++", "gcc", "c++", "cc", "clang++", "clang")


class Copy:
    """A run may leave links to anywhere. So adopt itself writes here only just after `reset`."""

    def __init__(self, folder: Path, root: Path, files: Sequence[str], is_confined: bool) -> None:
        self._folder, self._original, self._is_confined = folder, root, is_confined
        self._layout, self._is_fresh = Layout(root, files), False
        # Scripts may name the repository's folder, and rarely quote it.
        self.root = folder / "copy" / re.sub(r"[^\w.+-]", "_", root.name)
        self.absent = folder / "absent"
        self.notes: list[str] = []
        self.generated: dict[str, str] = {}  # the code that the build files have written

    def reset(self) -> None:
        """Make the copy anew, so that no build file sees what another has built or deleted."""
        if self._is_fresh:
            return
        if self._folder.exists():
            remove_tree(self._folder)
        recorder = f'#!{shutil.which("bash")}\n_adopt_run "${{0##*/}}" "$@"\n'
        for name, text in {
            **{f"cuda/bin/{name}": recorder for name in _RECORDERS},
            "cuda/include/cuda.h": "",
            "cuda/lib64/libcudart.so": "",
            "tensorflow/include/.keep": "",
            "tensorflow/libtensorflow_framework.so": "",
            # make then does not stop at a header that used to be in TensorFlow's or CUDA's folder.
            "any.mk": ".DEFAULT: ; @:\n",
        }.items():
            (self.absent / name).parent.mkdir(parents=True, exist_ok=True)
            (self.absent / name).write_text(text)
            (self.absent / name).chmod(0o755)
        self._layout.write(self.root, self.absent / "cuda", self._is_confined)
        self._is_fresh = True

    def read(self, name: str) -> bytes:
        """Return a file of the repository as the readers see it, whatever a run has done."""
        return self._layout.text(name, self.absent / "cuda")

    def is_copied(self, name: str) -> bool:
        return name in self._layout.copied

    def relative(self, path: str) -> str:
        return os.path.relpath(self._in_copy(path), self.root)

    def _in_copy(self, text: str) -> str:
        """A script may name the repository itself, or get there through a link to its data."""
        if self._folder.is_relative_to(self._original):
            return text
        path = rf"(^|^-\w+|[=,]){re.escape(str(self._original))}(?![^/])"
        return re.sub(path, lambda found: f"{found[1]}{self.root}", text)

    def run(self, command: Sequence[str], cwd: str, origin: str) -> tuple[Result, list[Command]]:
        """Run a command. Any bash that it starts records compilers instead of running them."""
        log, cuda, self._is_fresh = self._folder / "log", str(self.absent / "cuda"), False
        recorded_before = len(read_or_empty(log))
        environ = {
            "PATH": f"{cuda}/bin{os.pathsep}{os.environ.get('PATH', os.defpath)}",
            "HOME": str(self._folder),
            "TMPDIR": str(self._folder),
            "LC_ALL": "C",
            "BASH_ENV": str(Path(__file__).with_name("tools.bash")),
            "MAKEFILES": str(self.absent / "any.mk"),
            "CC": "gcc",
            "CXX": "g++",
            "NVCC": "nvcc",
            "ADOPT_LOG": str(log),
            "ADOPT_COPY": str(self.root),
            "ADOPT_IS_CONFINED": "1" if self._is_confined else "",
            "ADOPT_PYTHON": sys.executable,
            "ADOPT_UNKNOWN": UNKNOWN_ANSWER,
            "ADOPT_ABSENT": str(self.absent),
            **dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAHOME"), cuda),
        }
        command = confined(command, self._folder) if self._is_confined else unconfined(command)
        result = Process(command, environ, self.root / cwd).finish(TIME_LIMIT, f"reading {origin}")
        fields = iter(os.fsdecode(read_or_empty(log)[recorded_before:]).split("\0")[:-1])
        commands = []
        for folder in fields:
            words = [next(fields, "") for _ in range(int(next(fields, 0)))]
            commands.append(self.command(words, self.relative(folder), origin))
        self.notes += self._differences(origin, result)
        self.generated = dict(self._new_code()) | self.generated
        return result, commands

    def _new_code(self) -> Iterator[tuple[str, str]]:
        for name in repository_files(self.root, with_build_folders=True):
            path, is_code = self.root / name, is_source(name) or name.endswith(".py")
            is_new = not os.path.lexists(self._original / name)
            if is_code and is_new and path.is_file() and not path.is_symlink():
                text = path.read_text("utf-8-sig", "replace").replace(str(self.root), ".")
                yield from [(name, text)] if len(text) < _LARGEST_GENERATED else ()

    def _differences(self, origin: str, result: Result) -> Iterator[str]:
        """Yield what the old build would have done, and the new one will not."""
        for name in filter(is_source, self._layout.copied):
            if (self.root / name).is_file() and read_or_empty(self.root / name) != self.read(name):
                yield f"{origin} edits {name}. Make that edit yourself before you build"
        if refused := re.search(r".*Read-only file system.*", result.output):
            yield f"{origin} was kept from writing outside its copy: {refused[0]}"

    def command(self, words: Sequence[str], cwd: str, origin: str) -> Command:
        """Make the paths in the copy relative, so that they name the repository's own files."""
        up = os.path.relpath(self.root, self.root / cwd)
        return Command(
            tuple(self._in_copy(word).replace(str(self.root), up) for word in words), cwd, origin
        )

    def failure(self, origin: str, result: Result) -> str:
        last = result.output.replace(f"{self.root}/", "").strip().splitlines()[-1:]
        return ": ".join([f"{origin} {result.ending}", *last])


@contextlib.contextmanager
def temporary_copy(root: Path, files: Sequence[str], is_confined: bool) -> Iterator[Copy]:
    if os.name == "nt" or shutil.which("bash") is None:
        raise BuildError("adopt needs bash, on Linux or macOS.", "On Windows, run it in WSL.")
    folder = Path(tempfile.mkdtemp(prefix="adopt")).resolve()
    try:
        if is_confined:
            check_sandbox(folder)
        yield Copy(folder / "work", root, files, is_confined)
    finally:
        remove_tree(folder)
