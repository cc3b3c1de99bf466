"""Record the files that each step read or searched for, and tell which steps have to run again."""

import functools
import json
import operator
import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._shared._file_state import FileState, state_of
from .files import digest, plugin_version, read_or_empty, write_files
from .step import Dependencies, Step


class BuildRecord:
    """The record of one locked folder.

    A thousand sources may each read the same thousand headers. So each state of a file is stored
    and checked once, and a step holds its files as the bits of one integer.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: list[FileState] = []
        self._steps: dict[str, tuple[str, int]] = {}  # by output: its command's digest, its files
        self._index_by_path: dict[str, int] = {}  # by path: the index of its state in this batch
        self._unsaved = False
        checksum, _, content = read_or_empty(folder / "record.json").partition(b"\n")
        if checksum == b"%d" % zlib.crc32(content):
            files, steps = json.loads(content)
            self._files = list(map(FileState._make, files))
            self._steps = {key: (command, int(bits, 16)) for key, (command, bits) in steps.items()}

    def stale_steps(self, steps: Sequence[Step]) -> list[Step]:
        """Return the steps to run. Each step comes after those that make its inputs."""
        outputs = [str(step.output) for step in steps]
        recorded = [self._steps.get(output, ("", 0)) for output in outputs]
        needed = functools.reduce(operator.or_, (files for _, files in recorded), 0)
        self._index_by_path, changed, own = {}, 0, set(outputs)
        for index in _indices(needed):
            file = self._files[index]
            if not self._is_unchanged(index, verify=file.path in own):
                changed |= 1 << index
        stale: dict[Path, Step] = {}
        for step, (command, files) in zip(steps, recorded, strict=True):
            has_stale_input = stale and not stale.keys().isdisjoint(step.inputs)
            if has_stale_input or files & changed or command != _command_digest(step):
                stale[step.output] = step
        return list(stale.values())

    def _is_unchanged(self, index: int, verify: bool) -> bool:
        """A crash can damage an output and leave its dates, so `verify` reads its content."""
        before = self._files[index]
        now = state_of(before.path)
        # As with make, `touch` has a step run again.
        if now.mtime_ns != before.mtime_ns or not before.matches(now, verify):
            return False
        if (now := now._replace(checksum=before.checksum)) != before:
            self._files[index], self._unsaved = now, True
        return True

    def files_of(self, steps: Sequence[Step]) -> list[FileState] | None:
        """Return what the steps read or searched for, or None if a file changed while one ran."""
        recorded = [self._steps.get(str(step.output)) for step in steps]
        if None in recorded:
            return None
        bits = functools.reduce(operator.or_, (files for _, files in filter(None, recorded)), 0)
        return [self._files[index] for index in _indices(bits)]

    def invalidate(self, step: Step) -> None:
        self._unsaved |= self._steps.pop(str(step.output), None) is not None
        self._index_by_path.pop(str(step.output), None)
        step.output.unlink(missing_ok=True)

    def add(self, step: Step, dependencies: Dependencies, started_ns: int) -> bool:
        """Record a step that succeeded. Return False if a file changed while the build ran."""
        paths = dependencies.read | dependencies.searched
        bits = bytearray((len(self._files) + len(paths)) // 8 + 1)
        for path in paths:
            is_read = path in dependencies.read
            index = self._index_by_path.get(path)
            if index is None:
                file = state_of(path)
                is_ours = path.startswith(f"{self._folder}{os.sep}")
                if not is_ours and file.was_edited_since(started_ns):
                    return False
                if file.is_file and not is_read:
                    continue  # The tool read an earlier file of this name in the search path.
                index = self._index_by_path[path] = self._index_of(file)
            if is_read and not self._files[index].kind:
                return False
            if is_read or not self._files[index].is_file:
                bits[index // 8] |= 1 << index % 8
        self._steps[str(step.output)] = _command_digest(step), int.from_bytes(bits, "little")
        self._unsaved = True
        return True

    def _index_of(self, file: FileState) -> int:
        if file not in self._index_by_state:
            self._index_by_state[file] = len(self._files)
            self._files.append(file.with_checksum())
        return self._index_by_state[file]

    @functools.cached_property
    def _index_by_state(self) -> dict[FileState, int]:
        return {file._replace(checksum=0): index for index, file in enumerate(self._files)}

    def save(self) -> None:
        if not self._unsaved:
            return
        steps = {output: step for output, step in self._steps.items() if os.path.exists(output)}
        files = self._files
        used = _indices(functools.reduce(operator.or_, (bits for _, bits in steps.values()), 0))
        new_index = {old: new for new, old in enumerate(used)}
        if len(new_index) < len(files) / 2:  # renumbering is slow, so it is not done each time
            files = [files[index] for index in new_index]
            for output, (command, bits) in steps.items():
                steps[output] = command, sum(1 << new_index[index] for index in _indices(bits))
        stored = {output: (command, hex(bits)) for output, (command, bits) in steps.items()}
        content = json.dumps([files, stored]).encode()
        write_files({self._folder / "record.json": b"%d\n%s" % (zlib.crc32(content), content)})
        self._unsaved = False


def _indices(bits: int) -> Iterator[int]:
    return (index for index, digit in enumerate(bin(bits)[:1:-1]) if digit == "1")


def _command_digest(step: Step) -> str:
    return digest(plugin_version(), step.command, list(step.files.values()))
