"""What a build_ext command adds to each extension: its options, and changes to its compiler."""

import collections
import dataclasses
import itertools
import os
import sys
import sysconfig
from typing import Any

from .._config.spec import Spec


def with_command_options(spec: Spec, command: Any) -> Spec:
    """Add options such as -I and -D, the libraries of build_clib, and what `self.compiler` got."""
    # setuptools adds these folders for Python's headers. They are left out because they differ in
    # each build environment, and would make every object stale.
    pythons = {sysconfig.get_path("include"), sysconfig.get_path("platinclude")}
    pythons |= {os.path.join(sys.exec_prefix, "include"), sysconfig.get_config_var("LIBDIR")}
    for prefix in (sys.exec_prefix, sys.base_exec_prefix):  # on Windows
        pythons |= {prefix, os.path.join(prefix, "libs"), os.path.join(prefix, "PCbuild", "amd64")}
    compiler = command.compiler  # None or a name, until the command runs

    def joined(option: list[str] | None, attribute: str) -> tuple[str, ...]:
        words = list(option or ())
        words += (word for word in getattr(compiler, attribute, ()) if word not in words)
        return tuple(os.fspath(word) for word in words if word not in pythons)

    # distutils writes a definition as (name, value), and its removal as (name,).
    macros: list[Any] = [*(command.define or ()), *((name,) for name in command.undef or ())]
    macros += (macro for macro in getattr(compiler, "macros", ()) if macro not in macros)
    compile_flags = _added_flags(compiler, "compiler_so", "compiler_so_cxx")
    link_flags = _added_flags(compiler, "linker_so", "linker_so_cxx")
    return dataclasses.replace(
        spec,
        include_dirs=spec.include_dirs + joined(command.include_dirs, "include_dirs"),
        define_macros=(*(macro for macro in macros if len(macro) == 2), *spec.define_macros),
        undef_macros=(*(macro[0] for macro in macros if len(macro) == 1), *spec.undef_macros),
        library_dirs=spec.library_dirs + joined(command.library_dirs, "library_dirs"),
        libraries=spec.libraries + joined(command.libraries, "libraries"),
        runtime_library_dirs=(
            spec.runtime_library_dirs + joined(command.rpath, "runtime_library_dirs")
        ),
        extra_objects=spec.extra_objects + joined(command.link_objects, "objects"),
        extra_compile_args=compile_flags + spec.extra_compile_args,
        extra_link_args=link_flags + spec.extra_link_args,
    )


def _added_flags(compiler: Any, *commands: str) -> tuple[str, ...]:
    """Return the flags that the project has added to these commands of a Unix compiler."""
    if getattr(compiler, "compiler_type", None) != "unix":
        return ()
    from distutils.sysconfig import customize_compiler  # noqa: PLC0415 (setuptools supplies it)

    unchanged = type(compiler)()
    customize_compiler(unchanged)
    added: dict[tuple[str, ...], None] = {}
    for name in commands:
        words, usual = getattr(compiler, name, ()), getattr(unchanged, name, ())
        if words and "nvcc" not in os.path.basename(words[0]):
            left, flags = collections.Counter(usual), []
            for word in itertools.dropwhile(lambda word: not word.startswith("-"), words):
                left[word] -= 1
                if left[word] < 0:
                    flags.append(word)
            added[tuple(flags)] = None
    return tuple(itertools.chain(*added))
