"""Say why a linked library did not load, or its module did not import."""

import dataclasses
import os
import re
import signal
from collections.abc import Sequence
from pathlib import Path

from .._model import BuiltLibrary, Target, TensorFlow
from .._shared._remedies import join, load_error_remedy
from .._toolchain.probes import ProbeResult
from .._toolchain.tensorflow import import_failure
from .._util.errors import BuildError
from .sources import sources_not_in_utf8
from .symbols import explain_undefined

# What a process may print as it aborts, and the remedy for each.
_ABORTS = {
    r"File already exists in database: (\S+)": (
        "Two libraries in the process hold the code that protoc generated for {0}, and protobuf "
        "accepts it once. Leave its .pb.cc out if TensorFlow has it. Otherwise put the ops that "
        "use it in one extension, or put it in a shared library that both link."
    ),
    r"[Ff]lag '(\w+)' was defined more than once|definition between flag object .*'(\w+)'": (
        "Two libraries in the process define the absl flag {0}{1}. Define it in one, or rename it."
    ),
    r"terminate called after throwing|terminating .*with uncaught exception": (
        "The constructor of a global variable threw that exception. Catch it, or move the work "
        "into the kernel. The current folder at import is not the project's."
    ),
    r" for Op ([\w>]+)|in OpDef: name: \"([\w>]+)|Invalid name: (\S+)": (
        "TensorFlow rejects the definition of the op {0}{1}{2}. Correct its TFOP or REGISTER_OP."
    ),
}


def explain_load(
    answer: ProbeResult,
    libraries: Sequence[BuiltLibrary],
    tensorflow: TensorFlow,
    stage: Path,
    root: Path,
) -> BuildError:
    """`libraries` were loaded in this order, from copies under `stage`."""
    if "loading" not in answer.values:
        return import_failure(f"TensorFlow {tensorflow.version}", tensorflow.interpreter, answer)
    name, names = answer.values["loading"], [library.target.spec.name for library in libraries]
    index = names.index(name)
    target = dataclasses.replace(libraries[index].target, tensorflow=tensorflow)
    paths = [library.path for library in libraries[: index + 1]]
    failed = f"{name} was linked, but does not load in TensorFlow {tensorflow.version}"
    not_imported = f"{name} was built, but cannot be imported"
    if index:
        failed = f"{not_imported} after {', '.join(names[:index])}"
    if error := answer.values.get("import_error"):
        return BuildError(f"{not_imported}: {error}")
    if exception := answer.values.get("exception"):
        return BuildError(
            f"{not_imported}: {exception}",
            "TensorFlow generates invalid Python for one of its ops. No input, output or "
            "attribute can be a Python keyword, `name` or `ctx`, and no doc can have three quotes.",
        )
    if answer.values.get("not_utf8"):
        files = ", ".join(sources_not_in_utf8(target, root)) or "the file with that REGISTER_OP"
        return BuildError(
            f"{failed}: an op's doc or definition has text that is not UTF-8.",
            f"Save {files} as UTF-8. The encoding is probably Latin-1 or a Windows code page.",
        )
    error = answer.values.get("error")
    if error is None:
        return _duplicate_op(answer, name) or _crash(failed, answer, paths, tensorflow)
    error = re.sub(rf"{re.escape(str(stage))}([^:]*\W{re.escape(paths[-1].name)}: )?", "", error)
    if remedy := _relative_path_remedy(error, target, root) or load_error_remedy(error):
        return BuildError(f"{failed}: {error}", remedy)
    if symbol := re.search(r"undefined symbol: ([^\s,]+)", error):
        return explain_undefined(failed, symbol[1], target, root)
    if "PyInit_" in error:
        return BuildError(
            f"{name} has pybind11=True, but defines no module of its name.",
            f"Add PYBIND11_MODULE({target.spec.basename}, m) {{ ... }} to one of its sources.",
        )
    if answer.values.get("library_loaded"):
        return BuildError(
            f"{failed}: {error}", "The code in its PYBIND11_MODULE raised that. Correct it there."
        )
    return BuildError(f"{failed}: {error}", _debugger_remedy(paths, tensorflow))


def _relative_path_remedy(error: str, target: Target, root: Path) -> str | None:
    """Such a path works only while the current folder is the project's."""
    missing = re.search(r"([^\s:]+): cannot open shared object file", error)
    if missing is None:
        return None
    if os.sep in missing[1] and (root / missing[1]).is_file():
        return (
            f"{missing[1]} has no soname, so it is looked for by that path, from the current "
            "folder. Link it through libraries, library_dirs and runtime_library_dirs instead."
        )
    for folder in target.spec.runtime_library_dirs:
        if not os.path.isabs(folder) and (root / folder / missing[1]).is_file():
            package = root.joinpath(*target.spec.name.split(".")[:-1])
            from_origin = Path("$ORIGIN", os.path.relpath(root / folder, package))
            return (
                f"runtime_library_dirs has {folder!r}, which is looked for from the current folder "
                f'at import. Start it at the library\'s own folder, as in "{from_origin}", and '
                f"ship {missing[1]} in the package. Or give an absolute path."
            )
    return None


def _duplicate_op(answer: ProbeResult, name: str) -> BuildError | None:
    found = re.search(r"Op with name ([\w>]+)", answer.result.output)
    if found is None:
        return None
    op = found[1]
    if op in answer.values.get("known_ops", ()):
        return BuildError(
            f"{name} registers the op {op}, which TensorFlow has already.",
            f"Rename yours and its kernels. Or use tf.raw_ops.{op}, if that op is a public one.",
        )
    return BuildError(
        f"{name} registers the op {op} twice.",
        "Keep its TFOP or REGISTER_OP in one source. A header or a source that another includes "
        "repeats it.",
    )


def _crash(
    failed: str, answer: ProbeResult, libraries: list[Path], tensorflow: TensorFlow
) -> BuildError:
    output = answer.result.output.partition("*** Check failure stack trace")[0]
    output = re.sub(r"(?m)^(WARNING: All log messages|I0000 ).*\n", "", output)
    last_lines = dataclasses.replace(answer.result, output=output).tail(5)
    cause = f"{failed}: the process {answer.result.ending}.\n{last_lines}".rstrip()
    if remedy := load_error_remedy(output):
        return BuildError(cause, remedy)
    for pattern, remedy in _ABORTS.items():
        if found := re.search(pattern, output):
            return BuildError(cause, remedy.format(*found.groups("")))
    if answer.result.status == -signal.SIGILL:
        return BuildError(
            cause, "It has instructions that this processor lacks. Check -march and other -m flags."
        )
    return BuildError(cause, _debugger_remedy(libraries, tensorflow))


def _debugger_remedy(libraries: list[Path], tensorflow: TensorFlow) -> str:
    loads = "; ".join(f"tf.load_op_library({str(library)!r})" for library in libraries)
    command = [tensorflow.interpreter.executable, "-c", f"import tensorflow as tf; {loads}"]
    return f"To see where, run this under a debugger:\n  {join(command)}"
