"""Generate C++ from an extension's .proto sources, with the protoc of TensorFlow's protobuf."""

import dataclasses
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._config.settings import Settings
from .._config.spec import Source, Spec
from .._model import Overlay, TensorFlow
from .._util.errors import BuildError
from .._util.files import digest, locate, read_or_empty
from .._util.process import capture, checked

_IMPORT = re.compile(rb'(?m)(?:^|;)\s*import\s+(?:public\s+)?"(?!google/)([^"]+)"')
_FINAL = re.compile(rb"(?m)^(class \w+| *~\w+\(\)) (?:final|PROTOBUF_FINAL)\b")


def with_generated_sources(
    spec: Spec, settings: Settings, tensorflow: TensorFlow, cache: Path
) -> tuple[Spec, Overlay]:
    """Replace each .proto by its .pb.cc. The overlay has the files, for the Session to write."""
    declared = [source for source in spec.sources if source.language == "proto"]
    protos = [source.path for source in declared]
    if not protos:
        return spec, Overlay()
    paths = [Path(os.path.normpath(settings.root / path)) for path in protos]
    base = _import_root(paths, [settings.root / folder for folder in (".", *spec.include_dirs)])
    with tempfile.TemporaryDirectory() as folder:
        command = [_find_protoc(spec, settings, tensorflow), f"-I{base}", f"--cpp_out={folder}"]
        checked(
            [*command, *paths],
            settings.environ,
            "Correct the .proto, and list those that it imports.",
        )
        made = {
            path.relative_to(folder): path.read_bytes()
            for path in sorted(Path(folder).rglob("*.pb.*"))
        }
    if spec.compat:  # Old code derives classes from messages.
        made = {name: _FINAL.sub(rb"\1", text) for name, text in made.items()}
    _refuse_old_headers(spec, made, settings.root)
    # The folder is named after its content, so a change to a .proto changes the compile commands.
    root = cache / "protos" / digest(list(made.items())) / "generated"
    sources = [source for source in spec.sources if source.language != "proto"]
    args = {
        path.relative_to(base).with_suffix(".pb.cc"): source.args
        for path, source in zip(paths, declared, strict=True)
    }
    sources += (
        Source(str(root / name), "c++", args.get(name, ())) for name in made if name.suffix == ".cc"
    )
    # Sources include a header by its whole path, or as if it lay beside its .proto.
    folders = tuple(dict.fromkeys([root, *((root / name).parent for name in made)]))
    spec = dataclasses.replace(spec, sources=tuple(sources), depends=(*spec.depends, *protos))
    return spec, Overlay(folders, (), {root / name: text for name, text in made.items()})


def _refuse_old_headers(spec: Spec, made: Mapping[Path, bytes], root: Path) -> None:
    """The compiler would find one first, and lay a message out differently from its .pb.cc."""
    folders = {*spec.include_dirs, *(os.path.dirname(source.path) for source in spec.sources)}
    for name in (name for name in made if name.suffix == ".h"):
        for path in sorted(root / folder / end for folder in folders for end in (name, name.name)):
            if path.is_file() and path.read_bytes() not in made.values():
                raise BuildError(
                    f"{spec.name}: {path} would hide the {name.name} that the build generates.",
                    "Delete it, or move it away.",
                )


def _import_root(protos: Sequence[Path], preferred: Sequence[Path]) -> Path:
    """Return a folder that holds all the files, and from which their imports are found."""
    common = Path(os.path.commonpath([proto.parent for proto in protos]))
    imports = [
        os.fsdecode(name) for proto in protos for name in _IMPORT.findall(read_or_empty(proto))
    ]
    for folder in (Path(os.path.normpath(path)) for path in (*preferred, common, *common.parents)):
        if common.is_relative_to(folder) and all((folder / name).is_file() for name in imports):
            return folder
    return common


def _find_protoc(spec: Spec, settings: Settings, tensorflow: TensorFlow) -> str:
    header = locate("google/protobuf/stubs/common.h", tensorflow.include_dirs) or os.devnull
    defined = re.search(
        rb"#define GOOGLE_PROTOBUF_VERSION (\d+)(\d{3})(\d{3})", read_or_empty(header)
    )
    if defined is None:
        raise BuildError(f"TensorFlow {tensorflow.version} does not install protobuf's headers.")
    major, minor, patch = map(int, defined.groups())
    # From 21 on, protobuf's releases are numbered without the major version of the C++ library.
    release = f"{minor}.{patch}" if minor > 20 else f"{major}.{minor}.{patch}"
    folders = [str(Path(tensorflow.interpreter.prefix, "bin")), *settings.path.split(os.pathsep)]
    named = settings.environ.get("PROTOC")
    programs = (
        [shutil.which(named, path=settings.path)]
        if named
        else [shutil.which("protoc", path=folder) for folder in folders]
    )
    others = ""
    for program in dict.fromkeys(filter(None, programs)):
        version = capture([program, "--version"], settings.environ).output.strip()
        if re.fullmatch(rf"libprotoc ({major}\.)?{minor}\.{patch}", version):
            return program
        others += f" {program} is {version}."
    raise BuildError(
        f"{spec.name} has a .proto source, and TensorFlow {tensorflow.version} takes only the code "
        f"of protoc {release}.{others or ' No protoc was found.'}",
        f"Download it from https://github.com/protocolbuffers/protobuf/releases/tag/v{release}, or "
        f"run `conda create -p ./protoc -c conda-forge libprotobuf={major}.{minor}.{patch}`. Then "
        "put it on PATH, or name it in PROTOC.",
    )
