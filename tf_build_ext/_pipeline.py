"""The one path from declared extensions to files in place."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import _log
from ._declare.requirements import Wanted
from ._declare.settings import Settings
from ._declare.spec import Spec
from ._discover.host import find_host_compiler
from ._discover.inputs import check_files
from ._discover.interpreter import choose_tensorflows
from ._discover.programs import find_program
from ._discover.target import discover_targets
from ._emit.layout import check_free, library_name
from ._emit.manifest import render_manifest
from ._emit.package import emit
from ._errors import BuildError, disk_errors
from ._plan.elf import run_path_step
from ._plan.library import plan_library
from ._plan.steps import LibraryPlan
from ._run.cache import open_cache, plain_cache, trim
from ._run.runner import Runner
from ._run.workspace import open_workspace
from ._toolchain import Target
from ._verify.library import Verified, imports_of, verify
from ._verify.load_check import Contents
from ._verify.registrations import check_registrations
from ._verify.run_paths import published_run_paths


@dataclass(frozen=True)
class Order:
    """An extension, and where its generated package goes."""

    spec: Spec
    stem: Path
    source_stem: Path  # the same place in the source tree
    home: Path  # what $ORIGIN stands for in the load check
    in_place: bool = False  # it goes to the source tree too


def build(
    orders: Sequence[Order],
    settings: Settings,
    wanted: Wanted,
    distribution: str,
    siblings: Mapping[str, Contents] | None = None,
) -> dict[str, Contents]:
    """Build the extensions side by side. Unless all of them load, nothing is put in place.

    It returns what each registers, which a later call for the same project takes as `siblings`.
    """
    with disk_errors():
        for order in orders:
            check_files(order.spec, settings.root)
            check_free(order.spec.name, order.source_stem, in_place=order.in_place)
        host = find_host_compiler(settings)
        cache = open_cache(settings)
        tensorflows = choose_tensorflows(settings, wanted, cache)
        targets = [
            (order, target)
            for order in orders
            for target in discover_targets(
                order.spec, settings, tensorflows, host, plain_cache(cache)
            )
        ]

        with open_workspace(cache, settings.root) as folder:
            runner = Runner(folder, settings)
            plans = [plan_library(target, settings, folder) for _, target in targets]
            runner.run(step for plan in plans for step in (*plan.objects, plan.link))
            built: dict[Order, list[Verified]] = {order: [] for order in orders}
            for (order, target), plan in zip(targets, plans, strict=True):
                built[order] += _libraries(order, target, plan, runner)
            contents = {order.spec.name: each[0].contents for order, each in built.items()}
            check_registrations(contents, siblings or {})
            for order, libraries in built.items():
                _deliver(order, libraries, distribution, settings)
            if runner.made:
                trim(plain_cache(cache))
    return contents


def _libraries(order: Order, target: Target, plan: LibraryPlan, runner: Runner) -> list[Verified]:
    """Return the extension's libraries for one TensorFlow, the preferred one first."""
    spec = order.spec
    main = _finish(order, target, plan, runner)
    # A build in place stays on this machine, which has the CUDA libraries.
    if main.cuda_sonames and spec.cuda == "auto" and not order.in_place:
        try:
            return [main, _without_cuda(order, target, runner)]
        except BuildError as error:
            _log.notice(
                f"{spec.name}: the CPU build is left out, so importing it will need "
                f"{', '.join(main.cuda_sonames)}. Without CUDA, {error}"
            )
    return [main]


def _without_cuda(order: Order, target: Target, runner: Runner) -> Verified:
    cpu = dataclasses.replace(target, cuda=None)
    if not cpu.sources:
        raise BuildError("it has no sources.")
    _log.info(f"{order.spec.name}: adding a CPU build, for machines without the CUDA libraries")
    plan = plan_library(cpu, runner.settings, runner.folder)
    runner.run([*plan.objects, plan.link], quiet=True)
    library = _finish(order, cpu, plan, runner)
    if not any(library.contents.values()) and not order.spec.pybind11:
        raise BuildError("it registers nothing.")
    return library


def _finish(order: Order, target: Target, plan: LibraryPlan, runner: Runner) -> Verified:
    """Run the steps that depend on what the link made, and check the result."""
    last = plan.link
    if plan.link_with_cc and imports_of(last.output, target)["uses_cc"]:
        last = plan.link_with_cc
        runner.run([last])
    if runner.settings.publish and target.tensorflow.system == "linux":
        imports, spec = imports_of(last.output, target), order.spec
        kept = published_run_paths(
            imports["run_paths"], imports["needed"], spec.runtime_library_dirs, spec.extra_link_args
        )
        if kept != imports["run_paths"]:
            last = run_path_step(last.output, kept, find_program("patchelf", runner.settings))
            runner.run([last])
    return verify(last.output, target, order.home, runner.settings.root)


def _deliver(order: Order, built: list[Verified], distribution: str, settings: Settings) -> None:
    libraries = {library_name(each, built): each for each in built}
    manifest = render_manifest(libraries, distribution, settings.publish)
    emit(order.stem, libraries, manifest, in_place=False)
    if order.in_place:
        emit(order.source_stem, libraries, manifest, in_place=True)
