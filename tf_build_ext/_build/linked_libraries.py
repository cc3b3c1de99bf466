"""For `load`: notice that this process has an earlier build of a library that an op links.

The dynamic loader never reads a library again once it has one of that name.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .._model import BuiltLibrary
from .._package.run_paths import own_libraries
from .._shared._file_state import FileState, state_of
from .._util.errors import BuildError
from .._util.files import read_or_empty
from .._util.process import Process
from .imports import imports_of

_loaded: dict[str, FileState] = {}  # by the name that it is linked under


@contextlib.contextmanager
def loading(library: BuiltLibrary) -> Iterator[None]:
    """Refuse a library whose dependencies have changed, and otherwise remember them."""
    linked = {name: state_of(path) for name, path in _dependencies(library).items()}
    # Something else may have loaded one. Linux shows if its file was replaced after that.
    mapped = os.fsdecode(read_or_empty("/proc/self/maps")) if linked else ""
    for name, now in linked.items():
        is_replaced = f" {os.path.realpath(now.path)} (deleted)\n" in mapped
        if not _loaded[name].matches(now) if name in _loaded else is_replaced:
            raise BuildError(
                f"{library.target.spec.name} links {now.path}, and this process has loaded another "
                f"build of {name}.",
                "A process cannot load a library again, so restart Python.",
            )
    new = {name: state.with_checksum() for name, state in linked.items() if name not in _loaded}
    yield
    _loaded.update(new)


def _dependencies(library: BuiltLibrary) -> dict[str, str]:
    """Return the files that a new process would load with it, by name."""
    needed = own_libraries(imports_of(library.path, library.target)["needed"])
    if needed and library.target.tensorflow.system == "linux" and (ldd := shutil.which("ldd")):
        listed = Process([ldd, str(library.path)], os.environ).finish(60, "running ldd").output
        found = re.findall(r"^\t(?:(.+) => )?(.+) \(0x\w+\)$", listed, re.MULTILINE)
        paths = {name or path: path for name, path in found if os.path.isfile(path)}
        return {name: paths[name] for name in own_libraries(paths)}
    names = {Path(name).name for name in needed}
    files = (Path(file.path) for file in (*(library.inputs or ()), *library.dependencies))
    return {path.name: str(path) for path in files if path.name in names and path.is_file()}
