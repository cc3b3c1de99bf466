"""Find the files that an extension names."""

import glob
import itertools
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from .._config.flags import flatten, library_dirs
from .._config.settings import Settings
from .._config.spec import Spec
from .._model import LinkInput, TensorFlow
from .._util.errors import BuildError, suggest
from .._util.process import path_list

# An archive that matches this is linked whole: nothing refers to the object that registers an op,
# so the linker would leave it out. A thin archive always matches, because it holds only
# paths.
_MAY_REGISTER = re.compile(rb"^!<thin>|N10tensorflow|@tensorflow@@|TF_Register|tfop_describe")


def check_files(spec: Spec, root: Path) -> None:
    named = {
        "the source": [source.path for source in spec.sources],
        "the extra object": spec.extra_objects,
        "the dependency": spec.depends,
    }
    for kind, paths in named.items():
        for path in paths:
            if not (root / path).is_file():
                problem = "matches no file" if glob.has_magic(path) else "does not exist"
                raise BuildError(f"{spec.name}: {kind} {path} {problem}.", _hint(root, path))


def _hint(root: Path, path: str) -> str:
    folder = (root / path).parent
    siblings = os.listdir(folder) if folder.is_dir() else []
    return suggest(Path(path).name, siblings, f"Correct the path. Relative paths start at {root}.")


def find_link_inputs(spec: Spec, settings: Settings, system: str) -> Iterator[LinkInput]:
    """Yield the user's link arguments in order, each with the file that it stands for."""
    root = settings.root
    folders = [
        *spec.library_dirs,
        *library_dirs(flatten([*settings.ldflags, *spec.extra_link_args], root)),
        *path_list(settings.environ, "LIBRARY_PATH"),
    ]
    words = [
        *(os.path.join(os.curdir, name) for name in spec.extra_objects),
        *(f"{name}.lib" if system == "win32" else f"-l{name}" for name in spec.libraries),
        *spec.extra_link_args,
    ]
    for previous, word in itertools.pairwise(["", *words]):
        if word.startswith("-l"):
            suffixes = (".dylib" if system == "darwin" else ".so", ".a")
            names = [word[3:]] if word[2:3] == ":" else [f"lib{word[2:]}{s}" for s in suffixes]
            candidates = [root / folder / name for folder in folders for name in names]
        elif word.endswith(".lib"):
            candidates = [root / folder / word for folder in (os.curdir, *folders)]
        else:
            candidates = [] if word.startswith("-") else [root / word]
        path = next(filter(os.path.isfile, candidates), None)
        whole = path is not None and previous != "-Xlinker" and _is_op_archive(path)
        yield LinkInput(word, path, whole)


def _is_op_archive(path: Path) -> bool:
    return path.suffix in (".a", ".lib") and _MAY_REGISTER.search(path.read_bytes()) is not None


def find_pybind11_headers(spec: Spec, tensorflow: TensorFlow) -> tuple[Path, ...]:
    """Return the folders of pybind11's headers and of the building Python's."""
    if tensorflow.interpreter.tag != sys.implementation.cache_tag:
        raise BuildError(
            f"{spec.name} uses pybind11, so it is built for {sys.implementation.cache_tag}, but "
            f"its TensorFlow belongs to {tensorflow.interpreter.tag}.",
            "Run the build with the same Python version as TensorFlow's.",
        )
    try:
        import pybind11  # noqa: PLC0415 (it is an optional dependency)
    except ImportError:
        raise BuildError(
            f"{spec.name} has pybind11=True, and pybind11 is not installed.",
            'Install it, or use build-backend = "tf_build_ext.backend", which asks for it.',
        ) from None
    python = Path(sysconfig.get_path("include"))
    if not (python / "Python.h").is_file():
        raise BuildError(
            f"{spec.name} uses pybind11, and {python} has no Python.h.",
            "Install Python's development files (on Debian and Ubuntu: apt install python3-dev).",
        )
    return Path(pybind11.get_include()), python
