"""The compile command of an ordinary extension's sources, for compile_commands.json."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from setuptools import Extension


def ordinary_commands(
    extension: Extension, include_dirs: Iterable[str]
) -> Iterator[tuple[str, list[str]]]:
    flags = [
        *(f"-I{folder}" for folder in (*extension.include_dirs, *include_dirs)),
        *(f"-D{n}" if value is None else f"-D{n}={value}" for n, value in extension.define_macros),
        *(f"-U{name}" for name in extension.undef_macros),
        *extension.extra_compile_args,
    ]
    for source in map(str, extension.sources):
        if source.endswith((".c", ".cc", ".cpp", ".cxx")):
            yield source, ["cc" if source.endswith(".c") else "c++", *flags, "-c", source]
