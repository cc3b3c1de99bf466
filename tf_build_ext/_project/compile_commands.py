"""Write compile_commands.json, from which clangd and other tools learn each source's flags."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .._model import CompileStep, LibraryPlan
from .._util import log
from .._util.files import MARKER, is_generated, write_files

_Command = tuple[str, list[str]]  # a source, and the arguments that compile it


def write_compile_commands(
    root: Path, plans: Iterable[LibraryPlan], ordinary: Iterable[Any], include_dirs: Sequence[str]
) -> None:
    path = root / "compile_commands.json"
    added = _added_entries(path)
    if added is None:
        log.info(f"{path.name} is left as it is, because tf-build-ext did not write all of it")
        return
    commands = dict(command for plan in plans for command in _planned(plan))
    commands.update(command for ext in ordinary for command in _ordinary(ext, include_dirs))
    # The format allows no comments or extra keys, so the marker goes in `output`, which is unused.
    entries = [
        {"directory": str(root), "file": source, "arguments": words, "output": MARKER}
        for source, words in commands.items()
    ]
    lines = ",\n".join(map(json.dumps, [*added, *entries]))
    try:
        write_files({path: f"[\n{lines}\n]\n".encode()})
    except OSError as error:  # the build itself has succeeded
        log.notice(f"{path.name} could not be written: {error}")


def _added_entries(path: Path) -> list[object] | None:
    """Return what the user or another tool has added, or None if the whole file is theirs."""
    if not os.path.lexists(path):
        return []
    if path.is_symlink() or not is_generated(path):
        return None
    try:
        return [entry for entry in json.loads(path.read_bytes()) if entry.get("output") != MARKER]
    except (ValueError, AttributeError):
        return None


def _planned(plan: LibraryPlan) -> Iterator[_Command]:
    """CUDA sources are left out, because these tools cannot read nvcc's flags."""
    host = plan.target.host
    declared = set(plan.target.spec.host_sources)
    for step in (*plan.objects, *plan.for_editors):
        if isinstance(step, CompileStep) and step.source in declared:
            compiler = host.cxx if step.source.language == "c++" else host.cc
            language = [] if host.msvc else ["-x", step.source.language]
            yield step.source.path, [*compiler, *step.flags, *language, "-c", step.source.path]


def _ordinary(ext: Any, include_dirs: Sequence[str]) -> Iterator[_Command]:
    flags = [
        *(f"-I{folder}" for folder in (*ext.include_dirs, *include_dirs)),
        *(
            "-D" + "=".join(str(part) for part in macro if part is not None)
            for macro in ext.define_macros
        ),
        *(f"-U{name}" for name in ext.undef_macros),
        *ext.extra_compile_args,
    ]
    for source in map(str, ext.sources):
        if source.endswith((".c", ".cc", ".cpp", ".cxx")):
            yield source, ["cc" if source.endswith(".c") else "c++", *flags, "-c", source]
