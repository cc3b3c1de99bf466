"""Read which TensorFlow an installer has resolved, from a lock file, a dry run or a pin."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .._config.pyproject import read_toml
from .._shared._manifest import DISTRIBUTIONS, series

# Poetry prints "- Downgrading tensorflow (2.22.0 -> 2.19.1)", and PDM "- tensorflow 2.19.1".
_OPERATION = re.compile(
    r"^ *[-•] (?:(?:Install|Updat|Downgrad)ing )?([\w.-]+)(?:\[.*?\])? \(?(?:\S+ -> )?(\d[^\s)]*)"
    r"(?!.*Not required)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Locked:
    distribution: str
    version: str  # a pin may end in .*
    origin: str  # for messages

    @property
    def oldest(self) -> str:
        return self.version.replace("*", "0")

    def admits(self, version: str) -> bool:
        return series(version) == series(self.oldest)

    def is_installed_in(self, site_packages: Path) -> bool:
        """An installer writes a package's RECORD last, and PDM then removes the old version."""
        name = canonicalize_name(self.distribution).replace("-", "_")
        records = list(site_packages.glob(f"{name}-{self.version}.dist-info/RECORD"))
        return len(records) == len(list(site_packages.glob(f"{name}-*.dist-info"))) == 1


def from_lock_file(lock: Path | None) -> Locked | None:
    """Return the TensorFlow that is locked for this platform."""
    tables = read_toml(lock) if lock else {}
    return _only_tensorflow(
        Locked(package["name"], package["version"], str(lock))
        for package in tables.get("package")
        or tables.get("packages", ())  # the latter in pylock.toml
        if canonicalize_name(package["name"]) in DISTRIBUTIONS
        and "version" in package
        and any(_holds(Marker(marker) if marker else None) for marker in _markers(package))
    )


def from_dry_run(output: str, installer: str) -> Locked | None:
    operations = _OPERATION.findall(output.partition("Packages to remove")[0])
    return _only_tensorflow(
        Locked(name, version, f"{installer}'s resolution") for name, version in operations
    )


def from_command_line(arguments: Iterable[str]) -> Locked | None:
    """Return the TensorFlow that an argument such as tensorflow==2.19.1 pins."""
    pins = []
    for word in arguments:
        try:
            requirement = Requirement(word.removeprefix("--with="))
        except InvalidRequirement:
            continue
        for clause in requirement.specifier if _holds(requirement.marker) else ():
            if clause.operator == "==" and re.match(r"\d+\.\d+", clause.version):
                version = clause.version + (".0" if clause.version.count(".") == 1 else "")
                pins.append(Locked(requirement.name, version, "the installer's command line"))
    return _only_tensorflow(pins)


def _only_tensorflow(packages: Iterable[Locked]) -> Locked | None:
    """Return None if there is a choice of minor versions."""
    found = [
        (DISTRIBUTIONS.index(name), package)
        for package in packages
        if (name := canonicalize_name(package.distribution)) in DISTRIBUTIONS
    ]
    if len({series(package.oldest) for _, package in found}) != 1:
        return None
    return min(found, key=lambda item: item[0])[1]


def _holds(marker: Marker | None) -> bool:
    # It is not known which extras and groups are being installed, so markers on them count as true.
    if marker is None or re.search(r" in (extras|dependency_groups)\b", str(marker)):
        return True
    return marker.evaluate({"extra": ""})


def _markers(package: Mapping[str, Any]) -> Iterator[str]:
    """Yield the conditions, any of which selects a locked package. Each tool has its own key."""
    markers = package.get("resolution-markers") or package.get("markers") or package.get("marker")
    if isinstance(markers, dict):  # Poetry has a marker for each dependency group.
        yield from markers.values()
    else:
        yield from markers if isinstance(markers, list) else [markers or ""]
