"""Read the extensions and the metadata of a setup.py."""

import json
import posixpath
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._config.spec import language_of
from .._util.files import read_or_empty
from .copy import Copy
from .model import Reading, compile_command
from .python_source import is_python_2


@dataclass
class SetupReading(Reading):
    arguments: dict[str, Any] | None = None  # those of setup(), if the repository's top has one
    needs_more_than_setuptools: bool = False  # such as other packages, programs or Python 2


def read_setup_py(copy: Copy, files: Sequence[str]) -> SetupReading:
    reading, result_file = SetupReading(), copy.absent / "setup.json"
    for name in (name for name in files if posixpath.basename(name) == "setup.py"):
        cwd, text = posixpath.dirname(name) or ".", copy.read(name)
        if b"tf_build_ext" in text or b"setup(" not in text.replace(b" ", b""):
            continue
        copy.reset()
        script = [sys.executable, "-I", str(Path(__file__).with_name("run_setup.py"))]
        result, commands = copy.run([*script, str(result_file)], cwd, name)
        found = json.loads(read_or_empty(result_file).replace(bytes(copy.root / cwd), b".") or "{}")
        arguments = found.get("arguments")
        reading.commands += commands
        for failure in found.get("failures", ()):
            reading.unfinished.add(name)
            reading.notes.append(f"{name}: {' '.join(failure.split())}")
        if arguments is None:
            reading.unfinished.add(name)
            reading.notes.append(copy.failure(name, result))
        for extension in (arguments or {}).get("ext_modules", ()):
            extension["include_dirs"] += arguments.get("include_dirs") or ()
            extension["name"] = ".".join(
                filter(None, [arguments.get("ext_package"), extension["name"]])
            )
            words = _commands(extension, arguments.get("package_dir") or {})
            reading.commands += (copy.command(command, cwd, name) for command in words)
        if cwd == ".":
            reading.arguments = arguments or {}
            has_own_steps = bool(
                commands or found.get("mocked") or reading.arguments.get("cmdclass")
            )
            is_broken = arguments is None or is_python_2(text)
            reading.needs_more_than_setuptools = has_own_steps or is_broken
    return reading


def _commands(extension: dict[str, Any], package_dir: dict[str, str]) -> Iterator[list[str]]:
    def words(key: str, prefix: str = "") -> list[str]:
        return [prefix + word for word in extension.get(key) or () if isinstance(word, str)]

    macros = (
        f"-D{name}" + ("" if value is None else f"={value}")
        for name, value in extension["define_macros"]
    )
    flags = [*macros, *words("undef_macros", "-U"), *words("include_dirs", "-I")]
    given, objects = extension["extra_compile_args"] or [], list[str]()
    for source in words("sources"):
        is_cuda = language_of(source) == "cuda"
        # As in torch, the arguments may be by compiler.
        lists = (
            [v for k, v in given.items() if (k == "nvcc") == is_cuda]
            if isinstance(given, dict)
            else [given]
        )
        own = [word for values in lists for word in values or () if isinstance(word, str)]
        objects.append(f"{extension['name']}.{len(objects)}.o")
        yield compile_command(source, is_cuda, [*flags, *own], objects[-1])
    linked = [
        *words("extra_objects"),
        *words("library_dirs", "-L"),
        *words("libraries", "-l"),
        *words("extra_link_args"),
    ]
    yield ["c++", "-shared", *objects, *linked, "-o", _path_of(extension["name"], package_dir)]


def _path_of(name: str, package_dir: dict[str, str]) -> str:
    parts = name.replace("/", ".").split(".")
    length = next(
        (n for n in range(len(parts) - 1, 0, -1) if ".".join(parts[:n]) in package_dir), 0
    )
    return posixpath.join(package_dir.get(".".join(parts[:length]), ""), *parts[length:]) + ".so"
