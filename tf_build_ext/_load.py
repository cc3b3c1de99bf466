"""load and load_inline, for notebooks and scripts: build in the cache, and import the result."""

import dataclasses
import importlib
import logging
import os
import re
import sys
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from ._build.linked_libraries import loading
from ._build.session import Session
from ._config.includes import SourceFile
from ._config.options import parse_spec
from ._config.portable import own_files, uses_only_op_header
from ._config.spec import Spec
from ._model import BuildRequest
from ._package.install import install_package
from ._reloading import activate
from ._util import log
from ._util.cache import acquire_lock, lock_for, mark_recently_used
from ._util.errors import BuildError, disk_errors
from ._util.files import digest, read_or_empty, write_files

_classic_code: dict[str, str] = {}  # by op: a digest of the sources and options that are loaded
_REGISTRATION = re.compile(r'(?m)^[ \t]*#[ \t]*(if|endif)|\bREGISTER_OP\(\s*"(\w+)"')


def load(name: str, sources: Iterable[str | os.PathLike[str]] = (), **options: Any) -> ModuleType:
    """Build an op library for this interpreter's TensorFlow, and return its module.

    The options are those of TFExtension. Only what has changed since any earlier call, in any
    process, is compiled. An edited portable op replaces the one that an earlier call with this
    `name` has loaded. A failure raises BuildError.
    """
    spec = _with_absolute_paths(parse_spec(name, sources, options))
    workspace = digest(name, [source.path for source in spec.sources])
    return _load(spec, Session(Path.cwd()), workspace)


def load_inline(
    name: str, source: str, cuda_source: str | None = None, **options: Any
) -> ModuleType:
    """Like `load`, but from the text of a C++ source and optionally of a CUDA source."""
    texts = {".cc": source} if cuda_source is None else {".cc": source, ".cu": cuda_source}
    if not all(isinstance(text, str) for text in texts.values()):
        raise BuildError(f"{name}: a source is not a string.", "Give its text, or call load.")
    basename, session = parse_spec(name, ["any.cc"], {}).basename, Session(Path.cwd())
    paths = []
    with disk_errors():
        for suffix, text in texts.items():
            entry = session.cache / "inline" / digest(text)
            paths.append(entry / (basename + suffix))
            # Without the lock, another process could replace a file that is being compiled.
            with acquire_lock(lock_for(entry)):
                write_files({paths[-1]: text.encode()})
                mark_recently_used(entry)
    return _load(_with_absolute_paths(parse_spec(name, paths, options)), session, digest(name))


def _with_absolute_paths(spec: Spec) -> Spec:
    """A process in another folder then finds the same build."""
    fields = (
        "cuda_sources",
        "dual_sources",
        "include_dirs",
        "library_dirs",
        "extra_objects",
        "depends",
    )
    paths: Any = {field: tuple(map(os.path.abspath, getattr(spec, field))) for field in fields}
    sources = (dataclasses.replace(s, path=os.path.abspath(s.path)) for s in spec.sources)
    return dataclasses.replace(spec, sources=tuple(sources), **paths)


def _load(spec: Spec, session: Session, workspace: str) -> ModuleType:
    if spec.optional:
        raise BuildError(f"{spec.name}: optional=True is not supported.", "Catch BuildError.")
    if spec.output:
        raise BuildError(
            f"{spec.name}: output is not supported.", "Copy the module's library_path."
        )
    root = session.settings.root
    is_reloadable = uses_only_op_header(spec, root) and not spec.pybind11
    if is_reloadable:
        spec = dataclasses.replace(
            spec, define_macros=(*spec.define_macros, ("TFOP_RELOADABLE", "1"))
        )
    files = dict(own_files(spec, root))
    code = digest(list(map(read_or_empty, files)), dataclasses.replace(spec, sources=()))
    _refuse_edited_classic_op(spec.name, files.values(), code)
    session.override(
        pythons=(sys.executable,),
        pythons_from="sys.executable",
        publish=False,
        precompile_afterwards=True,
    )
    request = BuildRequest(spec, root)
    with (
        log.printing(logging.INFO if session.settings.verbose else log.PROGRESS),
        session.build([request], workspace=workspace) as built,
    ):
        # TensorFlow identifies a library by its path, so changed code needs a new path.
        content = sha256(built[request][0].path.read_bytes()).hexdigest()
        entry = session.cache / "loaded" / (digest(spec.name)[:8] + content[:8])
        install_package(
            entry / spec.basename, built[request], spec.name, is_reloadable=is_reloadable
        )
        mark_recently_used(entry)
    with loading(built[request][0]):
        module = _import(entry, spec.basename)
    activate(module.__name__)
    if not is_reloadable:
        _classic_code.update(dict.fromkeys(built[request][0].registrations["ops"], code))
    return module


def _refuse_edited_classic_op(name: str, files: Iterable[SourceFile], code: str) -> None:
    """Spare the user a compile whose result could not be loaded."""
    for file in files:
        depth = 0
        for directive, op in _REGISTRATION.findall(file.code):
            depth += {"if": 1, "endif": -1}.get(directive, 0)
            # Under an #if, the op may have been replaced by one with another name.
            if op and depth == 0 and _classic_code.get(op, code) != code:
                raise BuildError(
                    f"{name} registers the op {op}, which this process has already, from "
                    "other code or options. TensorFlow cannot unregister an op.",
                    "Either restart Python, or rename the op. An op on <tf_build_ext/op.h> needs "
                    "neither.",
                )


def _import(entry: Path, basename: str) -> ModuleType:
    parent = importlib.import_module("._loaded", __package__)
    # The cache may have moved since the last import, and it has a new entry.
    parent.__path__ = [str(entry.parent)]
    importlib.invalidate_caches()
    try:
        return importlib.import_module(f"{parent.__name__}.{entry.name}.{basename}")
    except ImportError as error:
        raise BuildError(re.sub(r"\S+\._loaded\.[0-9a-f]{16}\.", "", str(error))) from None
