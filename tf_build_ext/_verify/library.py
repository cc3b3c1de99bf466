"""Check a linked library. Each result is kept until the library changes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .._errors import BuildError
from .._files import remember, signature
from .._toolchain import Target
from .load_check import Contents, check_load

if TYPE_CHECKING:
    from .symbols import Imports

_REVISION = 1  # of the stored results: raise it when a check changes


@dataclass(frozen=True)
class Verified:
    """A library that loads."""

    target: Target
    path: Path
    cuda_sonames: tuple[str, ...]
    contents: Contents


def imports_of(library: Path, target: Target) -> Imports:
    def read() -> Imports:
        from .symbols import read_imports  # slow to import, and an unchanged build needs none

        linked = [each.path for each in target.link_inputs if each.path]
        linked += [each.path for each in target.cuda.libraries] if target.cuda else []
        return read_imports(library, target.tensorflow, linked)

    imports: Imports = remember(library.with_name("imports.json"), _key(library, target), read)
    return imports


def verify(library: Path, target: Target, home: Path) -> Verified:
    """Check a library that will be installed in the folder `home`."""
    imports = imports_of(library, target)
    _refuse_stubs(imports["cuda_stubs"], target)
    files = [each.path for each in target.cuda.libraries] if target.cuda else []
    stems = {path.name.partition(".")[0] for path in files}
    sonames = tuple(name for name in imports["needed"] if name.partition(".")[0] in stems)
    inherited = target.tensorflow.interpreter.environ.get("LD_LIBRARY_PATH", "").split(":")
    search_path = [
        re.sub(r"\$ORIGIN|\$\{ORIGIN\}", lambda _: str(home), folder)
        for folder in filter(None, [*inherited, *imports["run_paths"]])
    ]
    found = (signature(Path(folder, name)) for name in imports["needed"] for folder in search_path)
    contents = remember(
        library.with_name("contents.json"),
        (_key(library, target), list(filter(None, found))),
        lambda: check_load(library, target, sonames, search_path),
    )
    return Verified(target, library, sonames, contents)


def _key(library: Path, target: Target) -> object:
    return _REVISION, signature(library), target.tensorflow.fingerprint


def _refuse_stubs(stubs: dict[str, str], target: Target) -> None:
    """Such a library would load, and then call CUDA libraries of another version."""
    if not stubs:
        return
    shown = ", ".join(list(stubs)[:3])
    if target.cuda is None:
        raise BuildError(
            f"{target.spec.name} calls {shown}, but is built without CUDA.",
            "Put those calls under `#if GOOGLE_CUDA`, or build with CUDA.",
        )
    wanted = list(dict.fromkeys([*target.spec.cuda_libraries, *stubs.values()]))
    raise BuildError(
        f"{target.spec.name} calls {shown}, which would bind to TensorFlow's own stubs.",
        f"Link the real library: cuda_libraries={wanted}.",
    )
