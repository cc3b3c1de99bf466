"""Add the options of the build_ext command to an extension's own."""

from __future__ import annotations

import dataclasses
import os
import sys
import sysconfig
from typing import Any

from .._declare.spec import Spec


def with_command_options(spec: Spec, command: Any) -> Spec:
    """These are -I, -D and their like, and the libraries of build_clib."""
    # setuptools adds these for Python's headers. They differ in each build environment.
    pythons = {sysconfig.get_path("include"), sysconfig.get_path("platinclude")}
    pythons |= {os.path.join(sys.exec_prefix, "include"), sysconfig.get_config_var("LIBDIR")}
    for prefix in (sys.exec_prefix, sys.base_exec_prefix):  # on Windows
        pythons |= {prefix, os.path.join(prefix, "libs"), os.path.join(prefix, "PCbuild", "amd64")}

    def own(folders: list[str] | None) -> tuple[str, ...]:
        return tuple(folder for folder in folders or () if folder not in pythons)

    return dataclasses.replace(
        spec,
        include_dirs=spec.include_dirs + own(command.include_dirs),
        define_macros=(*(command.define or ()), *spec.define_macros),
        undef_macros=(*(command.undef or ()), *spec.undef_macros),
        library_dirs=spec.library_dirs + own(command.library_dirs),
        libraries=(*spec.libraries, *(command.libraries or ())),
        runtime_library_dirs=(*spec.runtime_library_dirs, *(command.rpath or ())),
        extra_objects=(*spec.extra_objects, *(command.link_objects or ())),
    )
