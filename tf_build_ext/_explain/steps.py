"""Say why a compile or a link failed."""

from __future__ import annotations

import re

from .._compat.hints import hint
from .._declare.settings import Settings
from .._errors import BuildError
from .._plan.steps import Step
from .._process import Result
from .._toolchain import Target, dotted
from .host_compilers import explain_too_new
from .symbols import explain_undefined

_KILLED = re.compile(
    r"Killed signal terminated program|unable to execute command: Killed|^Killed$|due to signal 9"
    r"|virtual memory exhausted|: out of memory|[Cc]annot allocate memory|out of heap space",
    re.MULTILINE,
)
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
# In the words of link.exe, lld and Apple's linker.
_UNDEFINED = re.compile(
    r"(?:unresolved external symbol|undefined symbol:) \"?(?:__declspec\(dllimport\) )?"
    r"(.+?)(?:\"| referenced in|\r?$)|^ +\"(.+)\", referenced from:",
    re.MULTILINE,
)


def explain_step(step: Step, result: Result, settings: Settings, *, shown: bool) -> BuildError:
    """`shown` says whether the program's own output stands above the message."""
    failed = f"{step.description} failed"
    # Quoted lines of the source may say anything.
    output = re.sub(r"(?m)^ *\d* \|.*\n?|^.*\n[ \t~]*\^[ ~]*$", "", result.output)
    if result.status in (-9, 128 + 9) or _KILLED.search(output):
        return BuildError(
            f"{failed}: the compiler was killed, most likely because memory ran out.",
            "A source with TensorFlow's headers takes 1 GB, or 2 GB with nvcc. Run fewer at once "
            "with MAX_JOBS=1, or give the build more memory.",
        )
    if _DISK_FULL.search(output):
        return BuildError(
            f"{failed}: the disk that holds {step.output.parents[1]} is full.",
            "Free some space, or set TF_BUILD_EXT_CACHE_DIR to a folder on another disk.",
        )
    if step.target and (known := _of_target(failed, output, step.target, settings)):
        return known
    first = re.search(r"^.*\b(error\b.*|fatal +):.*", output, re.MULTILINE)
    cause = f"{failed}.\n  {_shorten(first[0])}" if first else f"{failed}: it {result.ending}."
    if step.target and (old_api := hint(result.output, step.target.spec.compat)):
        return BuildError(cause, old_api)
    return BuildError(cause, "Mend what the compiler reports above, and build again." * shown)


def _of_target(failed: str, output: str, target: Target, settings: Settings) -> BuildError | None:
    if undefined := _UNDEFINED.search(output):
        return explain_undefined(failed, undefined[1] or undefined[2], target, settings.root)
    if target.cuda is None:
        return None
    toolkit = target.cuda.toolkit
    if unknown := re.search(r"Unsupported gpu architecture '(\w+)'", output):
        return BuildError(
            f"{failed}: nvcc {dotted(toolkit.version)} does not know {unknown[1]}.",
            f"It knows {', '.join(f'sm_{each}' for each in toolkit.capabilities)}.",
        )
    return explain_too_new(failed, output, target.cuda, settings)


def _shorten(line: str) -> str:
    return line if len(line) <= 300 else f"{line[:300]}..."
