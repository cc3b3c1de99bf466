"""Classify the symbols that a linked library imports, and refuse those that are unsafe."""

import dataclasses
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypedDict

from .._diagnose.symbols import UndefinedSymbol, cuda_library_of
from .._model import HostCompiler, Target, TensorFlow
from .._package.run_paths import own_libraries
from .._shared._file_state import state_of
from .._util.binaries import read_binary
from .._util.elf import exported, open_symbols
from .._util.errors import BuildError
from .._util.files import cached_json
from .._util.process import capture
from .stable_abi import C_API, refuse_unstable, tensorflow_library

# TensorFlow's namespaces and absl's, as GCC and MSVC mangle them.
_CXX_API = re.compile(r"_Z.*(10tensorflow|3tsl|4absl)|\?.*@(tensorflow|tsl|absl)@@")


class Imports(TypedDict):
    needed: list[str]  # sonames
    run_paths: list[str]
    uses_tensorflow: bool
    uses_tensorflow_cc: bool
    cxx_api: list[str]  # C++ symbols that TensorFlow is to supply
    c_api: dict[str, list[str]]  # each symbol, with TensorFlow's libraries that may supply it
    internals: list[str]  # other C symbols that TensorFlow is to supply
    cuda_stubs: dict[str, str]  # symbols that would bind to TensorFlow's stubs, and their library


def imports_of(library: Path, target: Target) -> Imports:
    linked = [*(item.path for item in target.link_inputs if item.path), *target.cuda_files]
    host = target.host if target.spec.stable_abi else None
    return cached_json(
        library.with_name("imports.json"),
        (state_of(library), target.tensorflow.fingerprint),
        lambda: read_imports(library, target.tensorflow, linked, host),
    )


def with_needed_libraries(target: Target, imports: Imports) -> Target:
    """Return the target with those of TensorFlow's libraries that its first link shows it needs."""
    if target.uses_op_header and not (imports["uses_tensorflow"] or _helpers_use_it(target)):
        return dataclasses.replace(target, imports_from=())
    if not target.spec.stable_abi:  # With that, the build refuses the import.
        target = dataclasses.replace(target, uses_op_header=False)
    if imports["uses_tensorflow_cc"]:
        return dataclasses.replace(target, imports_from=target.tensorflow.libraries)
    return target


def _helpers_use_it(target: Target) -> bool:
    """A shared library may leave it to the op's library to bring TensorFlow's symbols."""
    for path in filter(None, (item.path for item in target.link_inputs)):
        with open_symbols(path) as symbols:
            if symbols and exported(target.tensorflow.framework, symbols.unbound()):
                return True
    return False


def refuse_unsafe_imports(imports: Imports, target: Target) -> None:
    """Refuse a library that would load now, and misbehave or fail to load later."""
    _refuse_stubs(imports["cuda_stubs"], target)
    if target.spec.stable_abi:
        refuse_unstable(imports["cxx_api"], imports["internals"], target)


def _refuse_stubs(stubs: dict[str, str], target: Target) -> None:
    """TensorFlow's CUDA stubs would load, and then call CUDA libraries of another version."""
    if not stubs:
        return
    shown = ", ".join(list(stubs)[:3])
    if target.cuda is None:
        raise UndefinedSymbol(
            f"{target.spec.name} calls {shown}, but is built without CUDA.",
            "Put those calls under `#if GOOGLE_CUDA`, or build with CUDA.",
        )
    wanted = list(dict.fromkeys([*target.spec.cuda_libraries, *stubs.values()]))
    raise BuildError(
        f"{target.spec.name} calls {shown}, which would bind to TensorFlow's own stubs.",
        f"Link the real library: cuda_libraries={wanted}.",
    )


def read_imports(
    library: Path,
    tensorflow: TensorFlow,
    linked: Collection[Path],
    host: HostCompiler | None = None,
) -> Imports:
    """Classify a library's undefined symbols. `linked` are the other libraries of its link.

    With `host`, the libraries that the linker found in the system's folders count too.
    """
    binary = read_binary(library)
    assert binary is not None
    unbound = set(binary.unbound)
    from_framework: set[str] = set()
    from_cc: set[str] = set()
    if binary.kind == "ELF":  # other linkers have read TensorFlow's libraries themselves
        found = _system_libraries(binary.needed, host, tensorflow) if host else ()
        for other in (*linked, *found):
            unbound -= exported(other, unbound)
        from_framework = exported(tensorflow.framework, unbound)
        from_cc = exported(tensorflow.cc, unbound - from_framework) if tensorflow.cc else set()
        # ELF looks for a symbol in each library that the file needs.
        searched = list(filter(None, map(tensorflow_library, binary.needed)))
        supplied = dict.fromkeys(from_framework | from_cc, searched)
    else:
        bound = ((name, tensorflow_library(file)) for name, file in binary.bound_to.items())
        supplied = {name: [owner] for name, owner in bound if owner}
    cxx_api = {name for name in unbound if _CXX_API.match(name)}
    cxx_api |= {name for name in supplied if name.startswith(("_Z", "?"))}
    c_api = {name: supplied[name] for name in sorted(supplied) if C_API.match(name)}
    owners = {name: cuda_library_of(name) for name in sorted(from_framework | from_cc)}
    return Imports(
        needed=binary.needed,
        run_paths=binary.run_paths,
        uses_tensorflow=bool(supplied),
        uses_tensorflow_cc=bool(from_cc),
        cxx_api=sorted(cxx_api),
        c_api=c_api,
        internals=sorted(supplied.keys() - cxx_api - c_api.keys()),
        cuda_stubs={name: owner for name, owner in owners.items() if owner},
    )


def _system_libraries(
    needed: list[str], host: HostCompiler, tensorflow: TensorFlow
) -> Iterator[Path]:
    """Yield those of a file's own dependencies that the compiler finds, such as libz.so.1."""
    for soname in own_libraries(needed):
        result = capture([*host.cxx, f"-print-file-name={soname}"], tensorflow.interpreter.environ)
        path = Path(result.output.strip())
        if result.ok and path.is_absolute() and path.is_file():
            yield path
