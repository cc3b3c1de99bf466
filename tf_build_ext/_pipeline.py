"""The one path from declared extensions to files in place."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import _log
from ._declare.requirements import Wanted
from ._declare.settings import Settings
from ._declare.spec import Spec
from ._discover.host import find_host_compiler
from ._discover.inputs import check_files
from ._discover.interpreter import choose_tensorflow
from ._discover.target import discover_target
from ._emit.layout import check_free
from ._emit.manifest import render_manifest
from ._emit.package import emit
from ._errors import BuildError
from ._plan.library import plan_library
from ._plan.steps import LibraryPlan
from ._run.cache import open_cache, plain_cache, trim
from ._run.runner import Runner
from ._run.workspace import open_workspace
from ._toolchain import Target
from ._verify.library import Verified, imports_of, verify


@dataclass(frozen=True)
class Order:
    """An extension, and where its generated package goes."""

    spec: Spec
    stem: Path
    source_stem: Path  # the same place in the source tree
    home: Path  # what $ORIGIN stands for in the load check
    in_place: bool = False  # it goes to the source tree too


def build(orders: Sequence[Order], settings: Settings, wanted: Wanted, distribution: str) -> None:
    """Build the extensions side by side. Unless all of them load, nothing is put in place."""
    with _disk_errors():
        for order in orders:
            check_files(order.spec, settings.root)
            check_free(order.spec.name, order.source_stem, in_place=order.in_place)
        host = find_host_compiler(settings)
        cache = open_cache(settings)
        tensorflow = choose_tensorflow(settings, wanted, cache)
        targets = [discover_target(order.spec, settings, tensorflow, host) for order in orders]

        with open_workspace(cache, settings.root) as folder:
            runner = Runner(folder, settings)
            plans = [plan_library(target, settings, folder) for target in targets]
            runner.run(step for plan in plans for step in (*plan.objects, plan.link))
            built = [
                _libraries(order, target, plan, runner)
                for order, target, plan in zip(orders, targets, plans, strict=True)
            ]
            for order, libraries in zip(orders, built, strict=True):
                _deliver(
                    order, libraries, render_manifest(libraries, distribution, settings.publish)
                )
            if runner.made:
                trim(plain_cache(cache))


def _libraries(
    order: Order, target: Target, plan: LibraryPlan, runner: Runner
) -> dict[str, Verified]:
    """Return the extension's libraries by file name."""
    spec = order.spec
    main = _finish(order, target, plan, runner)
    libraries = {f"{spec.basename}.so": main}
    # A build in place stays on this machine, which has the CUDA libraries.
    if main.cuda_sonames and spec.cuda == "auto" and not order.in_place:
        try:
            libraries[f"{spec.basename}.cpu.so"] = _without_cuda(order, target, runner)
        except BuildError as error:
            _log.notice(
                f"{spec.name}: the CPU build is left out, so importing it will need "
                f"{', '.join(main.cuda_sonames)}. Without CUDA, {error}"
            )
    return libraries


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
    link = plan.link
    if plan.link_with_cc and imports_of(link.output, target)["uses_cc"]:
        link = plan.link_with_cc
        runner.run([link])
    return verify(link.output, target, order.home)


def _deliver(order: Order, libraries: dict[str, Verified], manifest: bytes) -> None:
    emit(order.stem, libraries, manifest, in_place=False)
    if order.in_place:
        emit(order.source_stem, libraries, manifest, in_place=True)
    contents = next(iter(libraries.values())).contents
    devices = {
        op: sorted({kernel["device"] for kernel in contents["kernels"] if kernel["op"] == op})
        for op in contents["ops"]
    }
    listed = ", ".join(f"{op} ({', '.join(on) or 'no kernel'})" for op, on in devices.items())
    _log.info(f"{order.spec.name} loads, with {listed or 'no ops'}")


@contextlib.contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BuildError(
            f"A file could not be read or written: {error}",
            "Check the free space and the permissions there, and build again.",
        ) from error
