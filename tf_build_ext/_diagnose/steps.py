"""Say why a compile or a link failed."""

import re

from .._config.settings import Settings
from .._model import CompileStep, Target
from .._util.errors import BuildError
from .._util.process import Result
from .._util.step import Step
from . import compiler_output
from .old_code import hint
from .op_header import op_header_remedy
from .sources import missing_header_remedy, utf16_file_in
from .symbols import explain_undefined
from .toolkit import explain_toolkit_conflict

_KILLED = re.compile(
    r"Killed signal terminated program|unable to execute command: Killed|^Killed$|due to signal 9"
    r"|virtual memory exhausted|: out of memory|[Cc]annot allocate memory|out of heap space",
    re.MULTILINE,
)
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
# This matches the wording of link.exe, lld, Apple's linker and GNU ld.
_UNDEFINED = re.compile(
    r"(?:unresolved external symbol|undefined symbol:) \"?(?:__declspec\(dllimport\) )?"
    r"(.+?)(?:\"| referenced in|\r?$)|^ +\"(.+)\", referenced from:|undefined reference to `(.+)'",
    re.MULTILINE,
)
# In a failed link: the driver's summary, and lines that only say where the next one applies.
_NOT_THE_CAUSE = re.compile(
    r"collect2|linker command failed|: [Ii]n function .*:$|\b(warning|note)\b|DWARF error|^\s"
)
_LINK_REMEDIES = {
    r"(?:cannot find|unable to find library|library not found for) -l:?([^\s:]+)"
    r"|library (?:not found: |')([^\s']+)|cannot open (?:input )?file '(.+\.lib)'": (
        "Install the library {0}, or add its folder to library_dirs. In libraries, give the name "
        "without lib and .so. A CUDA library goes in cuda_libraries."
    ),
    r"multiple definition of [`'](.+?)'|duplicate symbol:? '?([^'\n]+)|(\S+) already defined in": (
        "Two sources define {0}. If the definition is in a header, make it inline. If one source "
        "includes another, leave the included one out of the sources."
    ),
    r"(\S+\.o\)?)[:(].*recompile with -fPIC": (
        "{0} was compiled without -fPIC, so it cannot go into a shared library. Compile it again "
        "with that flag (in CMake, CMAKE_POSITION_INDEPENDENT_CODE=ON)."
    ),
    r"(\S+): (?:file format not recognized|file not recognized|error adding symbols"
    r"|unknown file type|file too short)|(\S+) is incompatible with|skipping incompatible (\S+)": (
        "{0} is damaged or is for another processor. Build or fetch it again."
    ),
    r"(?:unrecognized|unknown) (?:command.line )?(?:option|argument):? [`'‘]?([^\s'’]+)"  # noqa: RUF001
    r"|(-\S+): unknown option": (
        "This linker has no option {0}. Remove it from extra_link_args or LDFLAGS."
    ),
    r"cannot (?:open|find) (?:linker script file |version script )?(\S+?): No such file"
    r"|(\S+): linker input file not found": (
        "Correct the path of {0}. Relative paths start at the project's folder."
    ),
    r"([^\s:]+):\d+(?::\d+)?: syntax error": "Correct that line of the linker script {0}.",
    r"Undefined reference to '(\S+)' in": (
        "No CUDA source defines the device function {0}. Add the source or the archive that does."
    ),
}


def explain_step(step: Step, result: Result, target: Target, settings: Settings) -> BuildError:
    failed = f"{step.description} failed"
    # The source lines that the compiler quotes are removed, because they may match any pattern.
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
    if undefined := _UNDEFINED.search(output):
        return explain_undefined(failed, "".join(undefined.groups("")), target, settings.root)
    if target.cuda and (known := explain_toolkit_conflict(failed, output, target.cuda, settings)):
        return known
    if not isinstance(step, CompileStep):
        return BuildError(_cause(failed, _link_error(output), result), _link_remedy(output))
    if name := utf16_file_in(output, settings.root):
        return BuildError(f"{failed}: {name} is saved as UTF-16.", "Save it as UTF-8.")
    first = re.search(r"^.*\b(error\b.*|fatal +):.*", output, re.MULTILINE)
    line = compiler_output.plain(first[0] if first else "")
    # An error inside a template of an installed header is the fault of the code that used it.
    use = first and compiler_output.own_use(output, first.start(), settings.root)
    header = compiler_output.missing_header(line.partition("error: ")[2])
    remedy = (
        hint(result.output, target.spec.compat)
        or op_header_remedy(result.output)
        or (
            missing_header_remedy(header, target, settings.root)
            if header
            else _other_remedy(use or line)
        )
    )
    if header and target.why_no_cuda:
        remedy += f"\nCUDA was left out because {target.why_no_cuda}"
    shown = first and (f"{use} error:{first[0].partition('error:')[2]}" if use else first[0])
    return BuildError(_cause(failed, shown, result), remedy)


def _cause(failed: str, line: str | None, result: Result) -> str:
    line = f"{line[:300]}..." if line and len(line) > 300 else line
    return f"{failed}.\n  {line}" if line else f"{failed}: it {result.ending}."


def _link_error(output: str) -> str | None:
    lines = (line for line in output.splitlines() if line and not _NOT_THE_CAUSE.search(line))
    return next(lines, None) or next(iter(output.strip().splitlines()), None)


def _link_remedy(output: str) -> str:
    for pattern, remedy in _LINK_REMEDIES.items():
        if found := re.search(pattern, output):
            return remedy.format("".join(found.groups("")))
    return (
        "The link's own inputs are in libraries, extra_objects, extra_link_args and LDFLAGS. "
        "Correct or remove the one that this line names."
    )


def _other_remedy(line: str) -> str:
    if "Unresolved extern function" in line:
        return "A kernel calls a device function in another source. Set rdc=True."
    if place := re.match(r"(.+?)[:(](\d+)[:)]", line):
        return f"Correct the error at line {place[2]} of {place[1]}, and build again."
    return (
        "The error is in no source, so check the flags in extra_compile_args, extra_nvcc_args, "
        "CPPFLAGS, CXXFLAGS and CUDAFLAGS. Those for the host compiler reach nvcc by -Xcompiler."
    )
