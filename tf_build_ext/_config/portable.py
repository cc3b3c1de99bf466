"""Tell from an extension's sources whether it is written on <tf_build_ext/op.h> alone.

This cannot wait for the link, because installers read a wheel's requirements before the build.
"""

from collections.abc import Iterator
from pathlib import Path

from .includes import SourceFile, follow_includes, header_folders
from .spec import Spec

OLDEST_TENSORFLOW = "2.15"  # that the header runs on
_OP_HEADER = "tf_build_ext/op.h"


def uses_op_header(spec: Spec, root: Path) -> bool:
    return spec.stable_abi and uses_only_op_header(spec, root)


def uses_only_op_header(spec: Spec, root: Path) -> bool:
    """It includes our header and none of TensorFlow's."""
    names = _included_names(spec, root)
    return _OP_HEADER in names and not any(name.startswith("tensorflow/") for name in names)


def includes_op_header(spec: Spec, root: Path) -> bool:
    return _OP_HEADER in _included_names(spec, root)


def _included_names(spec: Spec, root: Path) -> set[str]:
    return {include.name for _, file in own_files(spec, root) for include in file.includes}


def own_files(spec: Spec, root: Path) -> Iterator[tuple[Path, SourceFile]]:
    """Yield each source, and each header of the project's that they include."""
    sources = (root / source.path for source in spec.sources)
    return follow_includes(sources, header_folders(spec, root))
