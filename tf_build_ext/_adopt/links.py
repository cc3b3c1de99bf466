"""Make sure that something provides each library that a link names, and each source."""

import functools
import posixpath
import re
import shutil
from collections.abc import Collection, Sequence
from typing import Any

from .._config.flags import links_tensorflow
from .._toolchain.toolkits import LIBRARIES
from .._util.process import Process
from .complete import Index
from .model import Library
from .repository import PROVIDED_HEADERS, Repository, is_system_header

PROVIDED_LIBRARY = re.compile(
    r"cudart.*|cudadevrt|culibos|c|m|dl|rt|pthread|stdc\+\+|c\+\+|gcc.*|gomp|protobuf.*|python.*|tensorflow.*|.*_pywrap.*"
)
_PROVIDED_HEADERS = (*PROVIDED_HEADERS, "absl/", "google/", "tf_build_ext/")


def resolve_links(library: Library, index: Index, packages: Collection[str]) -> list[str]:
    """Add the sources that are missing, and drop the libraries that nothing provides.

    Return those that the repository has only as binaries.
    """
    repository, prebuilt, wanted = index.repository, list[str](), list[str]()
    flags = [x for x in library.link_flags if x.option == "-l" and not links_tensorflow(x.text)]
    absent = [flag for flag in flags if not _is_provided(flag.value)]
    added = index.complete(library) if library.is_partial or absent else []
    library.notes += (f"{source} is inferred: the build files left it out" for source in added)
    foreign = [x for x in _outside_headers(library, repository) if not is_system_header(x)]
    for flag in dict.fromkeys(absent):
        files = [path for name in _files_of(flag.value) for path in repository.named(name)]
        if flag.value in packages or (foreign and not files):
            wanted.append(flag.text)
            continue
        library.link_flags = [other for other in library.link_flags if other != flag]
        if files and not added:
            prebuilt.append(files[0])
        else:
            library.notes.append(f"nothing provides {flag.text}, so it is left out")
    if wanted or foreign:
        library.notes.append(f"first install what has {', '.join([*foreign[:1], *wanted])}")
    return prebuilt


def prebuilt_keys(files: Sequence[str], output: str) -> dict[str, Any]:
    shared = (posixpath.dirname(file) or "." for file in files if not file.endswith(".a"))
    folders = [f"$ORIGIN/{posixpath.relpath(x, posixpath.dirname(output) or '.')}" for x in shared]
    keys = {"extra-objects": list(files), "runtime-library-dirs": list(dict.fromkeys(folders))}
    return {key: value for key, value in keys.items() if value}


def _files_of(name: str) -> tuple[str, ...]:
    return (name[1:],) if name.startswith(":") else (f"lib{name}.so", f"lib{name}.a")


def _is_provided(name: str) -> bool:
    return name in LIBRARIES or bool(PROVIDED_LIBRARY.fullmatch(name)) or _is_installed(name)


@functools.cache
def _is_installed(name: str) -> bool:
    """The compiler prints the bare name of a file that it does not find."""
    compiler = shutil.which("c++")
    commands = ([compiler, f"-print-file-name={file}"] for file in _files_of(name) if compiler)
    return any("/" in Process(command, {}).finish(60, "asking c++").output for command in commands)


def system_libraries(library: Library, repository: Repository) -> list[str]:
    """Return the installed libraries that are named after an included header, as jpeglib.h is."""
    headers = (x for x in _outside_headers(library, repository) if x.endswith(".h"))
    names = dict.fromkeys(re.sub(r"(lib)?\.h$|/.*", "", header) for header in headers)
    return [x for x in names if not PROVIDED_LIBRARY.fullmatch(x) and _is_installed(x)]


def _outside_headers(library: Library, repository: Repository) -> list[str]:
    """Return the headers that every build includes, and that are neither its own nor provided."""
    files = {k: v for source in library.sources for k, v in repository.read(source, []).items()}
    paths, outside = sorted(library.sources), set()
    for path in paths:  # The list grows as headers are found.
        for name in (x.name for x in files[path].includes if not x.is_conditional):
            own = [x for x in files if posixpath.basename(x) == posixpath.basename(name)]
            paths += (x for x in own if x not in paths)
            if not (own or name.endswith(".pb.h")):
                outside.add(name)
    return sorted(name for name in outside if not name.startswith(_PROVIDED_HEADERS))
