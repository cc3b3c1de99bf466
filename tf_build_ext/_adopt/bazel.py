"""Read Bazel's BUILD files, without Bazel."""

import json
import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._config.flags import split_leniently
from .._config.spec import language_of
from .._util.files import read_or_empty
from .copy import Copy
from .model import Command, Reading, compile_command

_Rule = dict[str, Any]
# The build provides what these repositories did.
_PROVIDED = re.compile(
    r"tensorflow|local_config_|local_tsl|local_xla|absl|eigen|protobuf|cub_archive|cuda"
)


def read_bazel(copy: Copy, files: Sequence[str]) -> Reading:
    markers = ("WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel")
    tops = [posixpath.dirname(name) for name in files if posixpath.basename(name) in markers]
    workspaces: dict[str, list[str]] = {}
    for name in (name for name in files if posixpath.basename(name) in ("BUILD", "BUILD.bazel")):
        top = max((top for top in tops if name.startswith(f"{top}/")), key=len, default=".")
        workspaces.setdefault(top, []).append(posixpath.relpath(name, top))
    reading, result_file = Reading(), copy.absent / "bazel.json"
    for top, names in workspaces.items():
        script = [sys.executable, "-I", str(Path(__file__).with_name("starlark.py"))]
        copy.reset()
        result, _ = copy.run([*script, str(result_file), *names], top, names[0])
        if not result.ok:
            reading.notes.append(copy.failure(names[0], result))
            continue
        listed, errors = json.loads(read_or_empty(result_file))
        reading.notes += errors
        if errors:
            reading.unfinished.update(posixpath.normpath(f"{top}/{name}") for name in names)
        rules = {f"{rule['package']}:{rule['name']}": rule for rule in listed}
        for rule in filter(_is_shared_library, listed):
            file = next(name for name in names if posixpath.dirname(name) == rule["package"])
            origin = posixpath.normpath(f"{top}/{file}")
            words = _commands(rule, rules, origin, reading)
            reading.commands += (Command(tuple(command), top, origin) for command in words)
    return reading


def _is_shared_library(rule: _Rule) -> bool:
    is_named = rule["name"].endswith(".so") and any(_strings(rule, key) for key in ("srcs", "deps"))
    return bool(is_named or rule.get("linkshared") or rule["kind"] == "cc_shared_library")


def _strings(rule: _Rule, *keys: str) -> list[str]:
    lists = (value if isinstance(value, list) else [value] for value in map(rule.get, keys))
    return [item for items in lists for item in items if isinstance(item, str)]


def _label(text: str, package: str) -> str:
    """Return package:name."""
    if "//" not in text:
        return f"{package}:{text.removeprefix(':')}"
    path = text.removeprefix("@").removeprefix("//")
    return path if ":" in path else f"{path}:{posixpath.basename(path)}"


def _closure(rule: _Rule, rules: dict[str, _Rule], missing: list[str]) -> list[_Rule]:
    found = [rule]
    for current in found:  # The list grows as dependencies are found.
        keys = ("deps", "gpu_deps", "cuda_deps", "actual", "implementation_deps")
        for text in _strings(current, *keys, "srcs", "gpu_srcs", "cuda_srcs"):
            other = rules.get(_label(text, current["package"]))
            if other and other not in found:
                found.append(other)
            elif not other and text in _strings(current, *keys) and not _PROVIDED.search(text):
                missing.append(text)
    return found


def _commands(
    rule: _Rule, rules: dict[str, _Rule], origin: str, reading: Reading
) -> Iterator[list[str]]:
    missing: list[str] = []
    closure, objects = _closure(rule, rules, missing), list[str]()
    # A rule that is not Bazel's own may find its sources in any way.
    if missing or not all(re.match("cc_|filegroup|alias|.*proto", x["kind"]) for x in closure):
        reading.unfinished.add(origin)
    reading.notes += (
        f"{origin}: {rule['name']} depends on {label}, which is not in the repository"
        for label in dict.fromkeys(missing)
    )
    for used in filter(lambda used: used["kind"] != "filegroup", closure):
        # A rule's defines and includes reach the rules that depend on it, and no others.
        inherited = ["-I."]
        for other in _closure(used, rules, []):
            inherited += (f"-D{macro}" for macro in _strings(other, "defines"))
            folders = _strings(other, "includes", "strip_include_prefix")
            inherited += (
                f"-I{posixpath.join(other['package'], folder).lstrip('/')}" for folder in folders
            )
        flags = [word for text in _strings(used, "copts") for word in split_leniently(text)]
        flags += (f"-D{macro}" for macro in _strings(used, "local_defines"))
        is_cuda_rule = "cuda" in flags or used["kind"] in ("cuda_library", "tf_gpu_kernel_library")
        flags = [*inherited, *_without_clang_cuda(flags)]
        for source, is_for_gpu in _sources(used, rules):
            is_cuda = is_for_gpu or is_cuda_rule or language_of(source) == "cuda"
            objects.append(f"{rule['package']}/{rule['name']}.{len(objects)}.o".lstrip("/"))
            yield compile_command(source, is_cuda, flags, objects[-1])
    name = rule["name"] if rule["name"].endswith(".so") else f"lib{rule['name']}.so"
    linkopts = [
        word for used in closure for text in _strings(used, "linkopts") for word in text.split()
    ]
    yield ["c++", "-shared", *objects, *linkopts, "-o", posixpath.join(rule["package"], name)]


def _sources(rule: _Rule, rules: dict[str, _Rule]) -> Iterator[tuple[str, bool]]:
    """Yield each source, and whether the rule lists it for the GPU."""
    for key in ("srcs", "gpu_srcs", "cuda_srcs"):
        for text in _strings(rule, key):
            path = _label(text, rule["package"]).replace(":", "/").lstrip("/")
            group = rules.get(_label(text, rule["package"]), {})
            if group.get("kind") == "filegroup":  # Its files get the flags of this rule.
                others = {label: other for label, other in rules.items() if other is not group}
                yield from ((path, key != "srcs") for path, _ in _sources(group, others))
            elif language_of(path):
                yield path, key != "srcs"


def _without_clang_cuda(flags: Sequence[str]) -> list[str]:
    """Bazel's CUDA rules wrap nvcc, and have flags of their own for that."""
    kept = (
        flag for flag in flags if flag not in ("-x", "cuda") and "relaxed-constexpr" not in flag
    )
    return [flag.replace("-nvcc_options=", "--") for flag in kept]
