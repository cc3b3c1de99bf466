"""Narrow a requirement on TensorFlow to the versions that a wheel's libraries load in."""

import re
from collections.abc import Callable, Iterable, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from .._config.requirements import names_tensorflow
from .._shared._manifest import series
from .._util.errors import BuildError

_PATCHES = range(10)
_SERIES = ("1.15", *(f"2.{minor}" for minor in range(100)), "3.0")


def compatible_versions(
    built: Iterable[str], stable_abi: bool, before: str | None = None
) -> SpecifierSet:
    """Return the versions that libraries built on these versions load in."""
    versions = sorted(map(Version, built))
    first, last = versions[0], versions[-1]
    oldest = series(str(first))  # a pre-release is a series of its own
    if stable_abi:
        return SpecifierSet(f">={oldest},<{before}" if before else f">={oldest}")
    if len({series(str(version)) for version in versions}) == 1:
        return SpecifierSet(f"=={oldest}" if first.is_prerelease else f"=={oldest}.*")
    if any(version.is_prerelease or version.major != first.major for version in versions):
        raise BuildError(
            f"No requirement admits just TensorFlow {' and '.join(map(str, versions))}.",
            "Give a pre-release, or another major version, a wheel of its own.",
        )
    gaps = sorted(set(range(first.minor, last.minor)) - {version.minor for version in versions})
    bounds = [f">={oldest}", f"<{last.major}.{last.minor + 1}"]
    return SpecifierSet(",".join([*bounds, *(f"!={first.major}.{minor}.*" for minor in gaps)]))


def narrow(line: str, versions: SpecifierSet) -> str:
    """Limit a requirement on TensorFlow to these versions. Any other is returned as it is."""
    requirement = Requirement(line)
    if not _concerns_this_wheel(requirement):
        return line
    exact = [clause.version for clause in versions if not clause.version.endswith("*")]
    admitted = list(versions.filter([*possible_releases(), *exact], prereleases=True))
    # The project's own clauses stay if they still exclude something, such as a bad patch release.
    kept = [
        str(clause)
        for clause in requirement.specifier
        if not all(clause.contains(version, prereleases=True) for version in admitted)
    ]
    requirement.specifier = versions & ",".join(kept)
    return str(requirement)


def disagreement(line: str, built: Sequence[str], loads: Callable[[str], bool]) -> str | None:
    """Say how a requirement on TensorFlow disagrees with the versions that a wheel loads in."""
    requirement = Requirement(line)
    if not _concerns_this_wheel(requirement):
        return None
    admitted = list(requirement.specifier.filter([*built, *possible_releases()], prereleases=True))
    label = f"{requirement.name}{requirement.specifier}"
    if not admitted and requirement.marker:  # This may be an extra for another TensorFlow.
        return None
    if not any(map(loads, admitted)):
        return f"{label} admits no version that the wheel loads in"
    unfit = [version for version in admitted if not loads(version)]
    if not unfit:
        return None
    nearest = min(unfit, key=lambda version: abs(Version(version).minor - Version(built[0]).minor))
    return f"{label} admits versions that the wheel does not load in, such as {nearest}"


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


def possible_releases() -> list[str]:
    """Return a version for each release that there is or may be."""
    return [f"{series}.{patch}" for series in _SERIES for patch in _PATCHES]
