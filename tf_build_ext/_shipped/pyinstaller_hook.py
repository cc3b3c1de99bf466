"""Tell PyInstaller about the files that the package reads, which no import statement shows."""

import json
import os
from typing import Any

# A program that uses these imports them itself.
excludedimports = ["jax", "keras", "torch"]


def hook(api: Any) -> None:
    folder, package = os.path.dirname(api.__file__), api.__name__.replace(".", "/")
    manifest = os.path.join(folder, "manifest.json")
    with open(manifest, encoding="utf-8") as file:
        libraries = [library["file"] for library in json.load(file)["libraries"]]
    parent = os.path.dirname(folder)
    names = (name for name in ("_jax", "_keras", "_torch") if f"{name}.py" in os.listdir(folder))
    api.add_imports(*(f"{api.__name__}.{name}" for name in names))
    api.add_datas([(manifest, package)])
    api.add_binaries(
        [(os.path.join(parent, name), os.path.dirname(package) or ".") for name in libraries]
    )
