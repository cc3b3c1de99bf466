"""Which TensorFlow versions a project asks for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from .._shared._manifest import DISTRIBUTIONS
from .pyproject import read_pyproject

_OLDEST = ">=2.15"


@dataclass(frozen=True)
class TensorFlowRequirements:
    """The project's TensorFlow requirements that apply on this machine."""

    build: tuple[Requirement, ...] = ()
    runtime: tuple[Requirement, ...] = ()
    extras: tuple[Requirement, ...] = ()  # alternatives, used if there is no runtime requirement

    def violated_by(self, version: str) -> str | None:
        """Name the requirement that this version fails, if any."""

        def fails(requirement: Requirement) -> bool:
            return not requirement.specifier.contains(version, prereleases=True)

        for requirement in filter(fails, self.build):
            return f"{_show(requirement)} in build-system.requires"
        for requirement in filter(fails, self.runtime):
            return f"the project's requirement {_show(requirement)}"
        if self.extras and not self.runtime and all(map(fails, self.extras)):
            return f"the project's requirement {' or '.join(map(_show, self.extras))}"
        return None

    def request(self) -> str:
        """Return the requirement that brings a fitting TensorFlow to the build environment."""
        # Among extras, the full build is the one that can compile CUDA kernels.
        extras = sorted(
            self.extras, key=lambda extra: canonicalize_name(extra.name) != "tensorflow"
        )
        chosen = [*self.build, *(self.runtime or extras[:1])]
        specifier = SpecifierSet(",".join(str(requirement.specifier) for requirement in chosen))
        # [and-cuda] is left out: gigabytes of libraries, and no nvcc.
        return f"{chosen[0].name if chosen else 'tensorflow'}{specifier or _OLDEST}"


def read_requirements(
    root: Path, runtime: Iterable[str], extras: Mapping[str, Iterable[str]]
) -> TensorFlowRequirements:
    """Collect the requirements from pyproject.toml and from setuptools' two fields."""
    always = list(_applicable(runtime))
    optional: list[Requirement] = []
    for key, lines in extras.items():
        # setuptools files a requirement that has a marker under "extra:marker" or ":marker".
        extra, _, marker = key.partition(":")
        if not marker or _applicable([f"tensorflow; {marker}"], extra):
            (optional if extra else always).extend(_applicable(lines, extra))
    build = _applicable(read_pyproject(root).get("build-system", {}).get("requires", ()))
    return TensorFlowRequirements(build, tuple(always), tuple(optional))


def names_tensorflow(requirement: Requirement) -> bool:
    return canonicalize_name(requirement.name) in DISTRIBUTIONS


def _applicable(lines: Iterable[str], extra: str = "") -> tuple[Requirement, ...]:
    return tuple(
        requirement
        for requirement in map(Requirement, lines)
        if names_tensorflow(requirement)
        and (requirement.marker is None or requirement.marker.evaluate({"extra": extra}))
    )


def _show(requirement: Requirement) -> str:
    return f"{requirement.name}{requirement.specifier}"
