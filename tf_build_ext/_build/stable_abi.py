"""Keep a library with stable_abi from claiming a TensorFlow that lacks one of its imports.

stable_abi.json lists the functions of the C API that a release has dropped, or moved to another
library. `python3 tools/dev.py c_api` writes it.
"""

import dataclasses
import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from packaging.ranges import VersionRange
from packaging.specifiers import SpecifierSet

from .._config.requirements import TensorFlowRequirements
from .._diagnose.symbols import demangle
from .._model import MissingApi, Target, dotted
from .._package.requirements import loadable_versions
from .._shared._manifest import fits, release
from .._util import log
from .._util.errors import BuildError

DATA = Path(__file__).with_name("stable_abi.json")
C_API = re.compile(r"(TF|TFE|TSL)_")


def tensorflow_library(file: str) -> str | None:
    """Return the data's name for one of TensorFlow's libraries, or None for another file.

    The two DLLs of Windows share a name, because first_incompatible_version covers that move.
    """
    found = re.search(r"(?:^|/)(?:libtensorflow_(framework|cc)\.|_(pywrap)_tensorflow_)", file)
    return found[1] or found[2] if found else None


def narrow_range(target: Target, c_api: Mapping[str, Sequence[str]]) -> Target:
    """Return the target without the versions that lack its imports, or as it is if none does."""
    if target.spec.stable_abi and target.uses_op_header and c_api:
        raise BuildError(
            f"{target.spec.name} imports {_listed(list(c_api))} from TensorFlow, but its sources "
            "include <tf_build_ext/op.h> alone, which promises that it runs on every TensorFlow.",
            "Include the header of TensorFlow's that declares it, in one of the sources. The "
            "library then fits the TensorFlow that builds it, and later ones.",
        )
    if not target.spec.stable_abi or target.uses_op_header:
        return target
    missing = find_missing(target, c_api)
    if missing is None:
        return target
    narrowed = dataclasses.replace(target, missing_api=missing)
    for later in target.later:
        if not _fits(narrowed, later.version):
            raise BuildError(
                f"{_cause(narrowed)}, and TF_BUILD_EXT_PYTHON names TensorFlow {later.version}.",
                f"Stop using {_listed(missing.symbols)}, or leave that TensorFlow out.",
            )
    log.notice(f"{_cause(narrowed)}. The library fits only TensorFlow{_specifier(narrowed)}.")
    return narrowed


def find_missing(target: Target, imports: Mapping[str, Sequence[str]]) -> MissingApi | None:
    """`imports` gives, for each symbol, the libraries in which the system will look for it."""
    data = json.loads(DATA.read_bytes())
    system, machine = target.tensorflow.system, target.tensorflow.interpreter.machine
    changes = data["changes"].get(f"{system}-{machine}", data["changes"][system])
    later = [
        version
        for version in data["versions"]
        if release(version) > release(target.tensorflow.version) and _fits(target, version)
    ]
    absent = {
        (symbol, version)
        for change in changes
        for symbol in imports.keys() & change["symbols"]
        for version, libraries in zip(data["versions"], change["libraries"], strict=True)
        if version in later and set(imports[symbol]).isdisjoint(libraries.split())
    }
    if not absent:
        return None
    unfit = {version for _, version in absent}
    # What the newest known version lacks is assumed removed. Earlier versions are only excluded.
    before = None
    while later and later[-1] in unfit:
        before = later.pop()
    symbols = tuple(sorted({symbol for symbol, _ in absent}))
    return MissingApi(symbols, tuple(version for version in later if version in unfit), before)


def refuse_unstable(cxx_api: Sequence[str], internals: Sequence[str], target: Target) -> None:
    if cxx_api:
        show = functools.partial(demangle, environ=target.tensorflow.interpreter.environ)
        raise BuildError(
            f"{target.spec.name} has stable_abi=True, but imports C++ symbols that change with "
            "TensorFlow's version:\n  " + _listed(cxx_api, "\n  ", show),
            "Use only <tf_build_ext/op.h> or the C API in tensorflow/c/, or leave out stable_abi.",
        )
    # TensorFlow exports much of what it bundles, such as zlib, and that differs between builds.
    if internals:
        raise BuildError(
            f"{target.spec.name} has stable_abi=True, but imports {_listed(internals)} from "
            "TensorFlow. That is not part of its C API, so another version may lack it.",
            "Link your own copy of the library that defines it, with libraries and library_dirs, "
            "or leave out stable_abi.",
        )


def check_requirements(targets: Sequence[Target], requirements: TensorFlowRequirements) -> None:
    """Refuse to publish an extension whose wheel admits a version that it does not load in.

    Installers read a wheel's requirements before the build, so it is too late to narrow them.
    """
    admitted = VersionRange.full() if requirements.runtime else VersionRange.empty()
    for requirement in requirements.runtime or requirements.extras:  # Extras are alternatives.
        versions = requirement.specifier.to_range()
        admitted = admitted & versions if requirements.runtime else admitted | versions
    unfit = admitted - loadable_versions(target.built_for for target in targets)
    for target in targets:
        whole_range = dataclasses.replace(target, missing_api=None).built_for
        lost = unfit & loadable_versions([whole_range])
        if (missing := target.missing_api) and not lost.is_empty:
            series = {v: SpecifierSet(f"=={v}.*").to_range() for v in missing.skipped}
            gaps = (version for version in series if not lost.is_disjoint(series[version]))
            name = (*requirements.runtime, *requirements.extras)[0].name
            raise BuildError(
                f"{_cause(target)}, but the wheel's requirements admit "
                f"{next(gaps, f'{missing.before} or later')}.",
                "Stop using that part of the C API, or limit each of the project's "
                f'requirements on TensorFlow, as in "{name}{_specifier(target)}".',
            )


def _fits(target: Target, version: str) -> bool:
    return fits({"tensorflow": target.built_for}, version, target.tensorflow.cxx11_abi)


def _cause(target: Target) -> str:
    missing = target.missing_api
    assert missing is not None
    versions = [*missing.skipped, *([f"{missing.before} and later"] if missing.before else [])]
    # Mach-O binds each import to one library, so there a function that moves counts as missing.
    how = "missing or in another library" if target.tensorflow.system == "darwin" else "missing"
    return (
        f"{target.spec.name} has stable_abi=True, but imports C functions that are {how} in "
        f"TensorFlow {', '.join(versions)} ({_listed(missing.symbols)})"
    )


def _specifier(target: Target) -> str:
    missing = target.missing_api
    assert missing is not None
    clauses = [f">={dotted(release(target.tensorflow.version))}"]
    clauses += [f"!={version}.*" for version in missing.skipped]
    if before := target.built_for["before"]:
        clauses.append(f"<{before}")
    return ",".join(clauses)


def _listed(names: Sequence[str], separator: str = ", ", show: Callable[[str], str] = str) -> str:
    more = f"{separator.lstrip(',')}and {len(names) - 8} more" if len(names) > 8 else ""
    return separator.join(map(show, names[:8])) + more
