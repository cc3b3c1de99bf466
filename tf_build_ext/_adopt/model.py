"""What the readers find. Every path is relative to the repository, with forward slashes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from .._config.flags import Flag

# A script gets this from Python code that cannot be run. It is a number, as a version would be.
UNKNOWN_ANSWER = "987654321"


@dataclass(frozen=True)
class Command:
    """One run of a tool. Each reader describes a build as such commands."""

    words: tuple[str, ...]
    cwd: str
    origin: str  # the build file that it comes from


def compile_command(source: str, is_cuda: bool, flags: Iterable[str], output: str) -> list[str]:
    """Spell the compile that a target of CMake's, Bazel's or setuptools' stands for."""
    return [*(["nvcc", "-x", "cu"] if is_cuda else ["c++"]), *flags, "-c", source, "-o", output]


@dataclass(frozen=True)
class Compile:
    source: str
    is_cuda: bool
    flags: tuple[Flag, ...]
    cwd: str


@dataclass
class Library:
    """A shared library, with all that went into it."""

    origin: str
    outputs: list[str]  # where it is linked, and then where it is copied
    compiles: list[Compile]
    link_flags: list[Flag]
    notes: list[str] = field(default_factory=list)
    is_partial: bool = False  # a part of it was not found, or its build file was not read in full

    @property
    def sources(self) -> frozenset[str]:
        return frozenset(compiled.source for compiled in self.compiles)


@dataclass
class Reading:
    """The result of one reader."""

    commands: list[Command] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what it could not understand
    unfinished: set[str] = field(default_factory=set)  # the build files that it read only in part
    packages: set[str] = field(default_factory=set)  # the libraries said to be the system's

    @staticmethod
    def of_all(readings: Iterable["Reading"]) -> "Reading":
        total = Reading()
        for reading in readings:
            total.commands += reading.commands
            total.notes += reading.notes
            total.unfinished |= reading.unfinished
            total.packages |= reading.packages
        return total
