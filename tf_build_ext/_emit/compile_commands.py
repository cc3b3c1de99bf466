"""Write compile_commands.json, from which clangd and other tools learn each source's flags."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .. import _log
from .._declare.settings import Settings
from .._files import MARKER, is_generated, write_files
from .._plan.library import plan_library
from .._toolchain import Target


def commands_of(target: Target, settings: Settings) -> Iterator[tuple[str, list[str]]]:
    """Yield each host source with its command. Those tools cannot read nvcc's."""
    for step in plan_library(target, settings, Path("build")).objects:
        if step.source and step.source.language != "cuda":
            is_cxx = step.source.language == "c++"
            compiler = target.host.cxx if is_cxx else target.host.cc
            language = [] if is_cxx or target.host.msvc else ["-x", "c"]
            yield step.source.path, [*compiler, *step.flags, *language, "-c", step.source.path]


def write_compile_commands(root: Path, commands: Mapping[str, Sequence[str]]) -> None:
    path = root / "compile_commands.json"
    if path.is_symlink() or (path.exists() and not is_generated(path)):
        _log.info(f"{path.name} is left as it is, because tf-build-ext did not write it")
        return
    # The format allows no comment and no other key, and no editor needs the output's name.
    entries = [
        {"directory": str(root), "file": source, "arguments": arguments, "output": MARKER}
        for source, arguments in commands.items()
    ]
    try:
        write_files({path: json.dumps(entries, indent=1).encode() + b"\n"})
    except OSError as error:  # the build is done, and only editors lack something
        _log.notice(f"{path.name} could not be written: {error}")
