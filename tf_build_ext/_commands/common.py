"""The parts of steps that all compilers and linkers share."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from .._config.flags import raise_standard
from .._config.settings import Settings
from .._config.spec import Source
from .._model import CompileStep, LinkStep, Target
from .._util.files import MARKER, digest
from .._util.step import Step


def object_path(
    folder: Path, name: str, command: Sequence[str], target: Target, tool: str = ""
) -> Path:
    """Name an object after a digest of its command and tools, so that equal compiles share it."""
    key = digest(
        command,
        target.host.fingerprint,
        target.tensorflow.fingerprint,
        tool,
        target.spec.depends,
    )
    suffix = ".obj" if target.host.msvc else ".o"
    return folder / "objects" / f"{re.sub(r'[^A-Za-z0-9_.]', '_', name)[:80]}-{key}{suffix}"


def tool_environ(target: Target) -> dict[str, str]:
    msvc = target.host.msvc
    return {"PATH": msvc.path} if msvc and msvc.path else {}


def given_flags(source: Source, target: Target, settings: Settings) -> Sequence[str]:
    """Return the user's flags for a C or C++ source."""
    is_cxx = source.language == "c++"
    # extra_compile_args is for both languages, but a standard suits only one.
    shared = (
        word
        for word in target.spec.extra_compile_args
        if not re.match(r"(--?|/)std[=:]", word) or ("++" in word) == is_cxx
    )
    own = settings.cxxflags if is_cxx else settings.cflags
    words = [*settings.cppflags, *own, *shared, *source.args]
    return raise_standard(target.tensorflow.standard, words)


def source_step(
    source: Source,
    parts: tuple[Sequence[str], Sequence[str], Sequence[str]],
    target: Target,
    root: Path,
    folder: Path,
    tool: str = "",
) -> CompileStep:
    """Return the step for a command given as (compiler, flags, input arguments)."""
    command = [word for part in parts for word in part]
    output = object_path(folder, source.name, command, target, tool)
    depfile, msvc = output.with_suffix(".d"), target.host.msvc
    if msvc:
        command += ["/showIncludes", f"/Fo{output}"]
    else:
        command += ["-MD", "-MF", str(depfile), "-o", str(output)]
    return CompileStep(
        f"compiling {source.path}",
        tuple(command),
        output,
        inputs=tuple(root / path for path in (source.path, *target.spec.depends)),
        depfile=depfile,
        search_path=target.host.include_dirs,
        environ=tool_environ(target),
        header_prefix=msvc.header_prefix if msvc else None,
        source=source,
        flags=tuple(parts[1]),
    )


def link_step(
    command: Sequence[str],
    objects: Sequence[Step],
    libraries: Sequence[Path],
    target: Target,
    folder: Path,
) -> LinkStep:
    """Return the step for a link command, adding its output."""
    spec, windows = target.spec, target.tensorflow.system == "win32"
    name = spec.basename + (".dll" if windows else ".so")
    output = folder / f"lib-{digest(spec.name, command)}" / name
    named = [link_input.path for link_input in target.link_inputs if link_input.path]
    return LinkStep(
        f"linking {spec.name}",
        (*command, f"/OUT:{output}") if windows else (*command, "-o", str(output)),
        output,
        inputs=(*(step.output for step in objects), *libraries, *named),
        environ=tool_environ(target),
    )


def marker_step(compile_c: Sequence[str], target: Target, folder: Path) -> Step:
    """Plan the object that marks a library as this plugin's."""
    text = _marker_source(target)
    output = object_path(folder, "marker", (*compile_c, text), target)
    source = output.with_suffix("") / "marker.c"  # The library records this name, so it is fixed.
    paths = (f"/Tc{source}", f"/Fo{output}") if target.host.msvc else (source, "-o", output)
    command, environ = (*compile_c, *map(str, paths)), tool_environ(target)
    return Step("preparing the link", command, output, files={source: text}, environ=environ)


def _marker_source(target: Target) -> str:
    """Return C code whose text survives strip and the removal of unused sections."""
    record = {
        "tensorflow": target.built_for,
        "compilers": {"host": target.host.label},
    }
    text = f"{MARKER} {json.dumps(record)}"
    literal, size = json.dumps(text), len(text) + 1
    if target.tensorflow.system == "win32":
        return f"__declspec(dllexport) const char tf_build_ext_marker[] = {literal};\n"
    if target.tensorflow.system == "darwin":
        return f"__attribute__((used)) static const char marker[] = {literal};\n"
    return (
        '__attribute__((used, aligned(4), section(".note.tf-build-ext")))\n'
        f"static const struct {{ int name_size, data_size, type; char name[{size}]; }}\n"
        f"marker = {{{size}, 0, 0, {literal}}};\n"
    )
