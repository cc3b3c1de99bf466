"""Find Microsoft's compiler."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .._config.settings import Settings
from .._model import HostCompiler, Msvc, TensorFlow, dotted
from .._shared._file_state import state_of
from .._util.errors import BuildError
from .._util.files import digest, locate
from .._util.process import checked
from . import probes

_REMEDY = (
    'Install "Desktop development with C++" from the Visual Studio Build Tools, 2022 or later. '
    "CXX, if it is set, has to name a cl or a clang-cl."
)
# This is Visual Studio 2019 16.10, the first whose cl takes /external:I without a further flag.
_OLDEST_CL = (19, 29)


def find_msvc(settings: Settings) -> HostCompiler:
    answer = probes.Probe(sys.executable, settings.environ, "msvc").ask()
    found = answer.values
    if "cl" not in found:
        raise BuildError(found.get("error") or answer.result.describe(), _REMEDY)
    command = settings.cxx or (found["cl"],)
    # Outside a developer prompt, only the PATH that setuptools found leads to the tools.
    path_dirs = os.pathsep.join([found["path"], settings.path]).split(os.pathsep)
    path = os.pathsep.join(filter(None, dict.fromkeys(path_dirs)))
    cl, link = (shutil.which(program, path=path) for program in (command[0], found["link"]))
    if cl is None or link is None:
        raise BuildError(f"{found['link'] if cl else command[0]} was not found.", _REMEDY)
    cxx = (cl, *command[1:])
    version, prefix, is_clang = _probe(cxx, {**settings.environ, "PATH": path})
    if version < _OLDEST_CL and not is_clang:
        raise BuildError(
            f"{cl} has version {dotted(version)}, and the build needs {dotted(_OLDEST_CL)} "
            "(Visual Studio 2019 16.10) or later.",
            _REMEDY,
        )
    folders = [tuple(map(Path, found[key])) for key in ("include_dirs", "library_dirs")]
    return HostCompiler(
        cxx=cxx,
        cc=cxx,
        family="msvc",
        version=version,
        fingerprint=digest(
            version, state_of(cl).signature, state_of(link).signature, folders, settings.implicit
        ),
        msvc=Msvc(link, folders[0], folders[1], prefix, path, is_clang),
    )


def check_msvc_version(host: HostCompiler, tensorflow: TensorFlow) -> None:
    """Refuse a cl that TensorFlow's C++ headers would reject. Its absl states the limit."""
    if host.msvc is None or host.msvc.is_clang:
        return
    header = locate("absl/base/policy_checks.h", tensorflow.include_dirs)
    text = Path(header).read_text("utf-8") if header else ""
    limit = re.search(r"_MSC_VER < (\d\d)(\d\d).*\n#error .*(Visual Studio \d+)", text)
    if limit and host.version < (int(limit[1]), int(limit[2])):
        raise BuildError(
            f"The C++ headers of TensorFlow {tensorflow.version} need {limit[3]} (cl "
            f"{limit[1]}.{limit[2]}) or later, and {host.cxx[0]} is {dotted(host.version)}.",
            f'Install "Desktop development with C++" from the Build Tools for {limit[3]}. An op '
            "on the C API needs none of those headers, and can say so with stable_abi=True.",
        )


def _probe(cxx: tuple[str, ...], environ: Mapping[str, str]) -> tuple[tuple[int, ...], str, bool]:
    """Return the version, the localized words before each header, and whether it is clang-cl."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text('#include "probed.h"\nversion _MSC_FULL_VER\nclang __clang__\n', "ascii")
        source.with_name("probed.h").touch()
        command = [*cxx, "/nologo", "/showIncludes", "/EP", f"/Tc{source}"]
        output = checked(command, environ, _REMEDY)
    version = re.search(r"version (\d\d)(\d\d)(\d+)", output)
    prefix = re.search(r"^(\S.*?:) +(?:[A-Za-z]:|[\\/]).*probed\.h", output, re.MULTILINE)
    if version is None or prefix is None:
        raise BuildError(f"{cxx[0]} is not Microsoft's compiler.", _REMEDY)
    return tuple(map(int, version.groups())), prefix[1], "clang 1" in output
