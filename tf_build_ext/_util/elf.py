"""Read the dynamic symbols and tags of a 64-bit ELF file in place.

pyelftools takes half a second to open TensorFlow's libraries, which have a million symbols,
and a twentieth of a second to import.
"""

import contextlib
import mmap
import os
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

_SECTION = struct.Struct("<4xI16xQQI")  # the type, offset, size and link of an Elf64_Shdr
_SYMBOL = struct.Struct("<IBBH16x")  # the name, info, other and section of an Elf64_Sym
_SHT_DYNAMIC, _SHT_DYNSYM, _SHT_GNU_HASH, _SHT_GNU_VERSYM = 6, 11, 0x6FFFFFF6, 0x6FFFFFFF
DT_NEEDED, DT_RPATH, DT_RUNPATH = 1, 15, 29
_STB_GLOBAL = 1


class Symbol(NamedTuple):
    name: str
    binding: int
    kind: int
    visibility: int
    is_defined: bool
    offset: int  # of its entry in the file


class DynamicSymbols:
    def __init__(self, content: mmap.mmap) -> None:
        self.content = content
        start, size, count = struct.unpack_from("<Q10xHH", content, 0x28)
        sections = [_SECTION.unpack_from(content, start + index * size) for index in range(count)]
        by_type: dict[int, tuple[int, ...]] = {section[0]: section[1:] for section in sections}
        self._table, self._size, link = by_type.get(_SHT_DYNSYM, (0, 0, 0))
        self._hashes = by_type.get(_SHT_GNU_HASH, (0,))[0]
        self._versions = by_type.get(_SHT_GNU_VERSYM, (0,))[0]
        self._tags = by_type.get(_SHT_DYNAMIC, (0, 0))[:2]
        self.names_start, self.names_size = sections[link][1:3] if sections else (0, 0)

    def __iter__(self) -> Iterator[Symbol]:
        return map(self._symbol, range(self._size // _SYMBOL.size))

    def _symbol(self, index: int) -> Symbol:
        offset = self._table + index * _SYMBOL.size
        name, info, other, section = _SYMBOL.unpack_from(self.content, offset)
        text = self._name(name).decode("latin-1")
        return Symbol(text, info >> 4, info & 15, other & 3, section != 0, offset)

    def _name(self, offset: int) -> bytes:
        start = self.names_start + offset
        return self.content[start : self.content.find(b"\0", start)]

    def tags(self, *kinds: int) -> list[str]:
        start, size = self._tags
        entries = struct.iter_unpack("<qQ", self.content[start : start + size])
        return [os.fsdecode(self._name(value)) for kind, value in entries if kind in kinds]

    def unbound(self) -> set[str]:
        """A symbol with a version was bound at link time, and stays with that library."""
        return {
            symbol.name
            for index, symbol in enumerate(self)
            if not symbol.is_defined and symbol.binding == _STB_GLOBAL and self._version(index) < 2
        }

    def _version(self, index: int) -> int:
        start = self._versions + 2 * index
        return int.from_bytes(self.content[start : start + 2], "little") if self._versions else 0

    def defined(self, names: Collection[str]) -> set[str]:
        found = (
            (symbol for name in names for symbol in self._bucket(name)) if self._hashes else self
        )
        return {symbol.name for symbol in found if symbol.is_defined}.intersection(names)

    def _bucket(self, name: str) -> Iterator[Symbol]:
        """Yield the symbols that share a name's bucket in the GNU hash table."""
        code = 5381
        for byte in name.encode("latin-1"):
            code = (code * 33 + byte) & 0xFFFFFFFF
        count, first, bloom_words = struct.unpack_from("<III", self.content, self._hashes)
        buckets = self._hashes + 16 + 8 * bloom_words
        (index,) = struct.unpack_from("<I", self.content, buckets + 4 * (code % count))
        while index:
            yield self._symbol(index)
            is_last = self.content[buckets + 4 * (count + index - first)] & 1
            index = 0 if is_last else index + 1


@contextlib.contextmanager
def open_symbols(library: Path) -> Iterator[DynamicSymbols | None]:
    """Yield None for another kind of file, such as an archive or a linker script."""
    with library.open("rb") as file:
        if file.read(6) != b"\x7fELF\2\1":
            yield None
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            yield DynamicSymbols(content)


def exported(library: Path, names: Collection[str]) -> set[str]:
    """Return those of the names that a library defines."""
    with open_symbols(library) as symbols:
        return symbols.defined(names) if symbols else set()
