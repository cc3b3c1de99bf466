"""Narrow a requirement on TensorFlow to the versions that a wheel's libraries load in."""

import re
from collections.abc import Iterable
from typing import Any

from packaging.ranges import VersionRange
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from .._config.requirements import names_tensorflow
from .._model import dotted
from .._shared._manifest import oldest, release, series
from .._util.errors import BuildError


def compatible_versions(
    built: Iterable[str], stable_abi: bool, before: str | None = None
) -> SpecifierSet:
    """Return the versions that libraries built on these versions load in."""
    versions = sorted(map(Version, built))
    first, last = versions[0], versions[-1]
    start = series(str(first))  # a pre-release is a series of its own
    if stable_abi:
        return SpecifierSet(f">={start},<{before}" if before else f">={start}")
    if len({series(str(version)) for version in versions}) == 1:
        return SpecifierSet(f"=={start}" if first.is_prerelease else f"=={start}.*")
    if any(version.is_prerelease or version.major != first.major for version in versions):
        raise BuildError(
            f"No requirement admits just TensorFlow {' and '.join(map(str, versions))}.",
            "Give a pre-release, or another major version, a wheel of its own.",
        )
    gaps = sorted(set(range(first.minor, last.minor)) - {version.minor for version in versions})
    bounds = [f">={start}", f"<{last.major}.{last.minor + 1}"]
    return SpecifierSet(",".join([*bounds, *(f"!={first.major}.{minor}.*" for minor in gaps)]))


def loadable_versions(builds: Iterable[Any]) -> VersionRange:
    """Return the versions that any of these libraries fits, given their manifest's `tensorflow`."""
    versions = VersionRange.empty()
    for built in builds:
        is_stable = built.get("stable_abi")
        first = f"{dotted(release(oldest(built)))}.dev0" if is_stable else built["version"]
        gaps = ",".join(f"!={gap}.*" for gap in built.get("except", ()))
        versions |= (compatible_versions([first], is_stable, built.get("before")) & gaps).to_range()
    return versions


def narrow(line: str, versions: SpecifierSet) -> str:
    """Limit a requirement on TensorFlow to these versions. Any other is returned as it is."""
    requirement = Requirement(line)
    if not _concerns_this_wheel(requirement):
        return line
    # The project's own clauses stay if they still exclude something, such as a bad patch release.
    kept = [
        str(clause)
        for clause in requirement.specifier
        if not _releases(versions).is_subset(SpecifierSet([clause]).to_range())
    ]
    requirement.specifier = versions & ",".join(kept)
    return str(requirement)


def disagreement(line: str, loadable: VersionRange) -> str | None:
    """Say how a requirement on TensorFlow disagrees with the versions that a wheel loads in."""
    requirement = Requirement(line)
    admitted, label = requirement.specifier, f"{requirement.name}{requirement.specifier}"
    is_for_another = requirement.marker and admitted.is_unsatisfiable()  # as an extra may be
    if is_for_another or not _concerns_this_wheel(requirement):
        return None
    if loadable.is_disjoint(admitted.to_range()):
        return f"{label} admits no version that the wheel loads in"
    if loadable.is_superset(_releases(admitted)):
        return None
    return f"{label} admits versions that the wheel does not load in"


def _releases(versions: SpecifierSet) -> VersionRange:
    """`==2.19.*` starts with the pre-releases of 2.19.0, which installers pass over."""
    starts = re.findall(r"==([\d.]+)\.\*", str(versions))
    return (versions & ",".join(f">={start}" for start in starts)).to_range()


def _concerns_this_wheel(requirement: Requirement) -> bool:
    """A marker is evaluated for this platform, but for any Python version and any extra."""
    if not names_tensorflow(requirement) or requirement.url:
        return False
    marker = requirement.marker
    return marker is None or any(
        marker.evaluate(
            {"extra": extra, "python_version": f"3.{n}", "python_full_version": f"3.{n}.0"}
        )
        for extra in ("", *re.findall(r'extra == "(.*?)"', str(marker)))
        for n in range(8, 30)
    )
