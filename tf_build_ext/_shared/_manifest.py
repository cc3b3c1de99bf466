"""Read a manifest, and match its libraries to a TensorFlow version."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from typing import Any

FORMAT = 1


DISTRIBUTIONS = (
    "tensorflow",
    "tensorflow-cpu",
    "tensorflow-gpu",
    "tensorflow-aarch64",
    "tensorflow-cpu-aws",
    "tensorflow-intel",
    "tensorflow-macos",
    "tensorflow-rocm",
    "tf-nightly",
    "tf-nightly-cpu",
)


def read_manifest(name: str, folder: str) -> Any:
    path = os.path.join(folder, "manifest.json")
    try:
        with open(path, encoding="utf-8") as file:
            manifest = json.load(file)
        number = manifest["format"]
        if number == FORMAT:
            _validate(manifest)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise ImportError(
            f"{name} is damaged: {path} cannot be read ({type(error).__name__}: {error}).\n"
            "Reinstall or rebuild it.",
            name=name,
        ) from None
    if number != FORMAT:
        raise ImportError(
            f"{path} has format {number}, and its loader reads format {FORMAT}.\n"
            f"Reinstall or rebuild {name}.",
            name=name,
        )
    return manifest


def _validate(manifest: Any) -> None:
    _require(manifest, name=str, distribution=str, wants_cuda=bool, libraries=list)
    if not manifest["libraries"]:
        raise ValueError("it lists no library")
    for library in manifest["libraries"]:
        _require(
            library, file=str, python=(str, type(None)), compilers=dict, ops=list, kernels=list
        )
        _require(library["tensorflow"], version=str, cxx11_abi=int)
        if library["cuda"] is not None:
            _require(library["cuda"], architectures=list, libraries=list, library_dirs=list)


def _require(mapping: Any, **types: Any) -> None:
    for key, expected in types.items():
        if not isinstance(mapping[key], expected):
            raise ValueError(f"{key} is {mapping[key]!r}")


def series(version: str) -> str:
    """Return the part of a version that a library has to match: 2.19, or a whole pre-release."""
    match = re.fullmatch(r"(\d+\.\d+)\.\d+([-.]?post\d+)?(\+.*)?", version)
    return match.group(1) if match else version


def release(version: str) -> tuple[int, ...]:
    """Return the major and minor version."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def fits(library: Mapping[str, Any], version: str, abi: int) -> bool:
    built = library["tensorflow"]
    if built.get("stable_abi"):
        ended = built.get("before") and release(version) >= release(built["before"])
        skipped = release(version) in map(release, built.get("except", ()))
        return release(version) >= release(oldest(built)) and not (ended or skipped)
    return series(built["version"]) == series(version) and bool(built["cxx11_abi"] == abi)


def oldest(built: Mapping[str, Any]) -> str:
    """A portable library also fits versions before the one that built it."""
    return str(built.get("from", built["version"]))


def range_limits(built: Mapping[str, Any]) -> str:
    """Return the words that follow "or later" for a library with stable_abi, if it has limits."""
    limits = f", except {' and '.join(built['except'])}" if built.get("except") else ""
    limits += f", before {built['before']}" if built.get("before") else ""
    return limits + (f" (it imports {', '.join(built['missing'])})" if built.get("missing") else "")


def built_for(manifest: Mapping[str, Any], abi: int | None = None) -> str:
    labels = (
        oldest(built)
        + (" or later" if built.get("stable_abi") else "")
        + range_limits(built)
        + ("" if abi in (None, built["cxx11_abi"]) else f" with C++11 ABI {built['cxx11_abi']}")
        for built in (library["tensorflow"] for library in manifest["libraries"])
    )
    return " or ".join(dict.fromkeys(labels))
