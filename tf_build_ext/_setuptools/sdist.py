"""What goes into an sdist: all sources and headers, and nothing generated."""

import os
import re
from pathlib import Path
from typing import Any

from setuptools.command.sdist import sdist

from .._config import flags
from .._config.includes import header_folders, read_source
from .._config.spec import HEADER_SUFFIXES, Spec
from .._util import log
from .._util.files import is_generated, write_files
from .build_requirements import warn_of_local_requirements
from .requirements import may_narrow

_NEEDS_NO_MARK = re.compile(rb"(?im)^(Metadata-Version: 2\.[01]\b|Dynamic: requires-dist)")
_GENERATED_NAMES = re.compile(
    r"(_\w+|hook-.+)\.pyi?|(manifest|(.+\.)?inputs|compile_commands)\.json|\.gitignore"
    r"|.*\.(so[.\d]*|dylib|dll|pyd)"
)


class TFSdist(sdist):
    command_name = "sdist"

    def make_release_tree(self, base_dir: Any, files: Any) -> None:
        # After a build in place, find_packages() and MANIFEST.in see the generated files.
        kept = [
            file
            for file in files
            if not (_GENERATED_NAMES.fullmatch(Path(file).name) and is_generated(Path(file)))
        ]
        super().make_release_tree(base_dir, kept)
        warn_of_local_requirements(Path.cwd())
        if may_narrow(self.distribution):
            _mark_requirements_dynamic(Path(base_dir, "PKG-INFO"))


def _mark_requirements_dynamic(path: Path) -> None:
    """From metadata 2.2 on, an sdist's wheels have to match each field that is not marked."""
    if path.is_file() and not _NEEDS_NO_MARK.search(text := path.read_bytes()):
        first, _, rest = text.partition(b"\n")
        write_files({path: first + b"\nDynamic: requires-dist\n" + rest})


def source_files(spec: Spec, root: Path) -> list[str]:
    """Return the project's files that the extension is built from, with or without CUDA."""
    own = (arg for source in spec.sources for arg in source.args)
    words = flags.flatten(
        [*spec.extra_compile_args, *spec.extra_nvcc_args, *own, *spec.extra_link_args], root
    )
    include_dirs = header_folders(spec, root)
    sources = [_normal(root / source.path) for source in spec.sources]
    for source in sources:
        if not source.is_relative_to(root):
            log.info(f"{source} is outside the project, so an sdist will not hold it")
        elif not source.is_file():
            log.notice(f"{spec.name}: the source {source.relative_to(root)} does not exist")
    # Nearby headers are added because a macro may include them. The project's top folder is not
    # searched recursively, because it may hold anything.
    near = [path for folder in {source.parent for source in sources} for path in folder.glob("*")]
    for folder in map(_normal, include_dirs):
        near += folder.rglob("*") if root in folder.parents else ()
    pending = [
        *sources,
        *(path for path in near if path.suffix in HEADER_SUFFIXES),
        *(root / path for path in spec.depends),
        *flags.named_files(words, root),
    ]
    found: set[Path] = set()
    while pending:
        path = _normal(pending.pop())
        if path in found or not path.is_relative_to(root) or not os.path.isfile(path):
            continue
        if "site-packages" in path.relative_to(root).parts:  # an environment inside the project
            continue
        found.add(path)
        for include in read_source(path).includes:
            pending += [folder / include.name for folder in (path.parent, *include_dirs)]
    return sorted(path.relative_to(root).as_posix() for path in found)


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
