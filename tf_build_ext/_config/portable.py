"""Tell from an extension's sources whether it is written on <tf_build_ext/op.h> alone.

This cannot wait for the link, because installers read a wheel's requirements before the build.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from .._util.files import read_or_empty
from .spec import Spec

OLDEST_TENSORFLOW = "2.15"  # that the header runs on

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*["<]([^">\r\n\0]+)[">]')


def uses_op_header(spec: Spec, root: Path) -> bool:
    return spec.stable_abi and uses_only_op_header(spec, root)


def uses_only_op_header(spec: Spec, root: Path) -> bool:
    """It includes our header and none of TensorFlow's."""
    names = {name for text in own_texts(spec, root) for name in included_names(text)}
    return "tf_build_ext/op.h" in names and not any(n.startswith("tensorflow/") for n in names)


def own_texts(spec: Spec, root: Path) -> Iterator[bytes]:
    """Yield the text of each source, and of each header of the project's that they include."""
    files = [(root / source.path).resolve() for source in spec.sources]
    seen = set(files)
    for file in files:  # The list grows as the project's own headers are found.
        yield (text := read_or_empty(file))
        folders = [file.parent, *(root / folder for folder in spec.include_dirs)]
        for name in (name for name in included_names(text) if not name.startswith("tensorflow/")):
            header = next(filter(Path.is_file, (folder / name for folder in folders)), None)
            if header and header.resolve() not in seen:
                seen.add(header.resolve())
                files.append(header.resolve())


def included_names(text: bytes) -> Iterator[str]:
    return map(bytes.decode, filter(bytes.isascii, _INCLUDE.findall(text)))
