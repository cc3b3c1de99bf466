"""The source of the object that marks a library as generated, and says what it was built for."""

from __future__ import annotations

import json

from .._files import MARKER
from .._toolchain import Target


def marker_source(target: Target) -> str:
    """Return C code whose text survives strip and the removal of unused sections."""
    record = {
        "tensorflow": target.built_for,
        "compilers": {"host": target.host.label},
    }
    text = f"{MARKER} {json.dumps(record)}"
    literal, size = json.dumps(text), len(text) + 1
    if target.tensorflow.system == "win32":
        return f"__declspec(dllexport) const char tf_build_ext_marker[] = {literal};\n"
    if target.tensorflow.system == "darwin":
        return f"__attribute__((used)) static const char marker[] = {literal};\n"
    return (
        '__attribute__((used, aligned(4), section(".note.tf-build-ext")))\n'
        f"static const struct {{ int name_size, data_size, type; char name[{size}]; }}\n"
        f"marker = {{{size}, 0, 0, {literal}}};\n"
    )
