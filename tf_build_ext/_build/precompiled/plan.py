"""Plan the precompiled header that a compile can use, if there is one."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..._config.flags import macros, option_values, parse
from ..._model import CompileStep, Target
from ..._util.files import digest
from ..._util.step import Step
from .prelude import OP_HEADER_LINE, Prelude, find_prelude

# These flags affect the preprocessor in ways that the search for a prelude does not follow.
_UNSUPPORTED = re.compile(
    r"-(i(?!system/)|-include|-imacros|Wp,|X|I-$|x|nostd|specs|save-temps|undef|trigraphs|[IDU]$)|@"
    r"|-f(input-charset|profile|plugin|module)|--?coverage"
)


@dataclass(frozen=True)
class Header:
    source: Path  # in a cache entry that is the same for all projects that can share it
    prelude: Prelude
    compiler: tuple[str, ...]  # with its flags
    step: Step  # its command lacks the -o
    flags: tuple[str, ...]  # that make a compile use it

    @property
    def entry(self) -> Path:
        return self.source.parent


def plan_header(step: Step, target: Target, root: Path, cache: Path) -> Header | None:
    host = target.host
    if not isinstance(step, CompileStep) or step.source.language != "c++" or host.msvc:
        return None
    flags = [*host.cxx[1:], *step.flags]
    if any(_UNSUPPORTED.match(flag.text) for flag in parse(flags)):
        return None
    system = list(map(Path, option_values(flags, "-isystem")))
    # The compiler ignores an -I for a system folder.
    own = [root / folder for folder in option_values(flags, "-I")]
    own = [folder for folder in own if folder.resolve() not in map(Path.resolve, system)]
    prelude = find_prelude(root / step.source.path, macros(flags), own, system)
    if prelude is None:
        return None
    # The project's folders are left out, unless one has a name that could hide a library's header.
    taken = {name for folder in (*system, *host.include_dirs) for name in _names(folder)}
    compiler = (
        *host.cxx,
        *(word for flag in parse(step.flags) if flag.option != "-I" for word in flag.words),
        *(f"-I{folder}" for folder in own if not taken.isdisjoint(_names(folder))),
    )
    key = digest(compiler, prelude.lines, host.fingerprint, target.tensorflow.fingerprint)
    source = cache / "headers" / key / "prelude.h"
    depfile = source.with_suffix(".d")
    making = Step(
        "precompiling headers for later compiles",
        (*compiler, "-x", "c++-header", str(source), "-MD", "-MF", str(depfile)),
        source.with_name("prelude.h.gch"),
        # The compiler would not notice if these generated folders were deleted from the cache.
        inputs=(*target.overlay.first, *target.overlay.last),
        depfile=depfile,
        search_path=step.search_path,
        is_optional=True,
    )
    for_gcc = ["-Winvalid-pch", "-fpch-deps"]
    if OP_HEADER_LINE in prelude.lines:  # Its optimize("O0") has this effect in a plain compile.
        for_gcc.append("-fno-merge-constants")
    using = (*(for_gcc if host.family == "gcc" else ()), "-include", str(source))
    return Header(source, prelude, compiler, making, using)


def _names(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []
