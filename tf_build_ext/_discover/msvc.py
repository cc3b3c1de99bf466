"""Find Microsoft's compiler."""

from __future__ import annotations

import re
import shutil
import sys
import tempfile
from pathlib import Path

from .. import _child
from .._declare.settings import Settings
from .._digest import digest
from .._errors import BuildError
from .._files import signature
from .._process import checked
from .._toolchain import HostCompiler, Msvc

_REMEDY = (
    'Install "Desktop development with C++" from the Visual Studio Build Tools, 2019 or later. '
    "CXX, if it is set, has to name a cl or a clang-cl."
)


def find_msvc(settings: Settings) -> HostCompiler:
    answer = _child.Child(sys.executable, settings.environ, "msvc").ask()
    found = answer.values
    if "cl" not in found:
        raise BuildError(found.get("error") or answer.result.describe(), _REMEDY)
    command = settings.cxx or (found["cl"],)
    cl, link = (shutil.which(each, path=settings.path) for each in (command[0], found["link"]))
    if cl is None or link is None:
        raise BuildError(f"{found['link'] if cl else command[0]} was not found.", _REMEDY)
    cxx = (cl, *command[1:])
    version, prefix = _probe(cxx, settings)
    folders = [tuple(map(Path, found[key])) for key in ("include_dirs", "library_dirs")]
    return HostCompiler(
        cxx=cxx,
        cc=cxx,
        family="msvc",
        version=version,
        fingerprint=digest(version, signature(cl), signature(link), folders, settings.implicit),
        msvc=Msvc(link, folders[0], folders[1], prefix),
    )


def _probe(cxx: tuple[str, ...], settings: Settings) -> tuple[tuple[int, ...], str]:
    """Return the version, and the words before each header in the user's language."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text('#include "probed.h"\nversion _MSC_FULL_VER\n', "ascii")
        source.with_name("probed.h").touch()
        command = [*cxx, "/nologo", "/showIncludes", "/EP", f"/Tc{source}"]
        output = checked(command, settings.environ, _REMEDY)
    version = re.search(r"version (\d\d)(\d\d)(\d+)", output)
    prefix = re.search(r"^(\S.*?:) +(?:[A-Za-z]:|[\\/]).*probed\.h", output, re.MULTILINE)
    if version is None or prefix is None:
        raise BuildError(f"{cxx[0]} is not Microsoft's compiler.", _REMEDY)
    return tuple(map(int, version.groups())), prefix[1]
