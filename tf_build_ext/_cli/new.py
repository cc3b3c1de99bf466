"""tf-build-ext new"""

import argparse
import keyword
import os
import re
import string
import sys
from pathlib import Path

from .._build.session import Session
from .._shared._remedies import join, pip_install_command
from .._util.errors import BuildError
from .._util.files import write_files
from .options import plugin_url

_TEMPLATES = Path(__file__).with_name("templates")
_LINE = re.compile(r"^((?:classic:|portable:|cpu:|cuda:)*)(.*\n?)", re.MULTILINE)
_TAKEN = {"csrc", "keras", "numpy", "pytest", "setup", "setuptools", "tensorflow", "tests"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", type=Path, metavar="NAME", help="the project's folder and name")
    parser.add_argument("--cuda", action="store_true", help="with a CUDA kernel too")
    parser.add_argument(
        "--classic", action="store_true", help="on TensorFlow's C++ API, not <tf_build_ext/op.h>"
    )


def run(arguments: argparse.Namespace, session: Session) -> None:
    folder: Path = arguments.name
    project = folder.resolve().name
    package = project.replace("-", "_").lower()
    if not re.fullmatch(r"[a-z]([a-z0-9_]*[a-z0-9])?", package):
        raise BuildError(
            f"{project!r} cannot be a project's name.",
            "Use letters, digits, - and _. Start with a letter, and end with one or a digit.",
        )
    if keyword.iskeyword(package) or package in {*_TAKEN, *sys.stdlib_module_names}:
        raise BuildError(f"The name {package} is taken in Python.", "Choose another.")
    api = "classic" if arguments.classic else "portable"
    paths = {name: folder / path for name, path in _files(api, arguments.cuda, package).items()}
    typed = folder / package / "py.typed"
    for path in filter(os.path.lexists, [*paths.values(), typed]):
        raise BuildError(f"{path} exists already.", "Name a new folder.")

    origin = plugin_url()
    values = {
        "project": project,
        "package": package,
        "plugin": origin or "file:///path/to/tf-build-ext",
    }
    values["requirement"] = f"tf-build-ext @ {origin}" if origin else "tf-build-ext"
    # cibuildwheel shows this machine's files under /host in its containers.
    values["plugin_in_container"] = re.sub(r"^(git\+)?file:///", r"\g<0>host/", values["plugin"])
    kinds = {api, "cuda" if arguments.cuda else "cpu"}
    contents = {path: _render(name, values, kinds) for name, path in paths.items()}
    write_files({**contents, typed: b""})
    install = pip_install_command(*([] if origin else ["--no-build-isolation"]), "-e", ".")
    print(f"Wrote {folder}. With TensorFlow and pytest installed:")
    print(f"  {join(['cd', str(folder)])}", f"  {install}", "  pytest", sep="\n")
    print("Or, with uv and nothing installed: uv run pytest")


def _files(api: str, cuda: bool, package: str) -> dict[str, str]:
    """Return each template, and where it goes."""
    op = "add_one" if api == "classic" else "swish"
    files = {
        "README.md": "README.md",
        "gitignore": ".gitignore",
        "pyproject.toml": "pyproject.toml",
        f"{api}/init.py": f"{package}/__init__.py",
        f"{api}/op.cc": f"csrc/{op}.cc",
        f"{api}/test.py": f"tests/test_{op}.py",
    }
    if cuda and api == "classic":
        files |= {f"{api}/op.{suffix}": f"csrc/{op}.{suffix}" for suffix in ("cu", "h")}
    return files


def _render(name: str, values: dict[str, str], kinds: set[str]) -> bytes:
    """A line that starts with kinds, as in `classic:cuda:`, is only for a project of them all."""
    lines = _LINE.findall((_TEMPLATES / f"{name}.in").read_text("utf-8"))
    text = "".join(line for prefix, line in lines if kinds.issuperset(prefix.split(":")[:-1]))
    return string.Template(text).substitute(values).encode()
