"""Read what a shared library asks of others, in ELF, Mach-O and PE files.

The readers of Mach-O and PE are imported on use: each is installed only where its format runs.
"""

# ruff: noqa: PLC0415

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .._shared._remedies import pip_install_command
from .elf import DT_NEEDED, DT_RPATH, DT_RUNPATH, open_symbols
from .errors import BuildError


@dataclass(frozen=True)
class Binary:
    kind: str  # ELF, Mach-O or PE
    needed: list[str]
    run_paths: list[str]
    unbound: set[str]  # undefined symbols; in ELF, only those that no library in the link defined
    # The library that each import is bound to, in Mach-O and PE. Weak imports are left out, because
    # the file loads without them.
    bound_to: dict[str, str] = field(default_factory=dict)


def read_binary(path: Path) -> Binary | None:
    """Return None for a file of any other format."""
    reader = _reader(path)
    try:
        return reader(path) if reader else None
    except ModuleNotFoundError as error:
        raise BuildError(
            f"{path} is for another system.",
            f"To read it here: {pip_install_command(str(error.name))}",
        ) from None
    except Exception as error:  # each reader has exceptions of its own
        raise BuildError(f"{path} is damaged: {error}", "Build or fetch it again.") from None


def is_binary(path: Path) -> bool:
    """Tell whether a file has one of these formats, even if it is damaged."""
    return _reader(path) is not None


def _reader(path: Path) -> Callable[[Path], Binary] | None:
    with path.open("rb") as file:
        magic = file.read(4)
    readers = {b"\x7fELF": _elf, b"\xcf\xfa\xed\xfe": _mach_o, b"\xca\xfe\xba\xbe": _mach_o}
    return _pe if magic.startswith(b"MZ") else readers.get(magic)


def _elf(path: Path) -> Binary:
    with open_symbols(path) as symbols:
        if symbols is None:
            raise ValueError("it is not for a 64-bit, little-endian processor")
        joined = symbols.tags(DT_RPATH, DT_RUNPATH)
        run_paths = [folder for paths in joined for folder in paths.split(":") if folder]
        return Binary("ELF", symbols.tags(DT_NEEDED), run_paths, symbols.unbound())


def _mach_o(path: Path) -> Binary:
    from macholib.mach_o import LC_RPATH, N_WEAK_REF
    from macholib.MachO import MachO
    from macholib.SymbolTable import SymbolTable

    file = MachO(str(path), allow_unknown_load_commands=True)
    header = file.headers[0]
    needed = [name for _, _, name in header.walkRelocatables()]
    imports = {
        name.decode().removeprefix("_"): entry.n_desc
        for entry, name in SymbolTable(file, header).undefsyms
    }
    # The high byte of n_desc numbers the libraries from one. Other values mean a flat lookup.
    libraries = dict(enumerate(needed, 1))
    return Binary(
        "Mach-O",
        needed,
        [data.rstrip(b"\0").decode() for load, _, data in header.commands if load.cmd == LC_RPATH],
        set(imports),
        {
            name: libraries[flags >> 8]
            for name, flags in imports.items()
            if flags >> 8 in libraries and not flags & N_WEAK_REF
        },
    )


def _pe(path: Path) -> Binary:
    import pefile

    with pefile.PE(str(path)) as file:
        entries = getattr(file, "DIRECTORY_ENTRY_IMPORT", [])
        bound_to = {
            symbol.name.decode(): entry.dll.decode()
            for entry in entries
            for symbol in entry.imports
            if symbol.name
        }
        return Binary("PE", [entry.dll.decode() for entry in entries], [], set(bound_to), bound_to)
