"""From targets to checked libraries, in one locked build folder."""

import collections
import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._commands.link_elf import run_path_step
from .._commands.plan import plan_library
from .._config.requirements import TensorFlowRequirements
from .._config.settings import Settings
from .._diagnose.symbols import UndefinedSymbol
from .._model import BuildRequest, BuiltExtensions, BuiltLibrary, CompileStep, LibraryPlan, Target
from .._package.run_paths import published_run_paths
from .._shared._nvidia_packages import library_of, wheel_for
from .._toolchain.installers import is_temporary
from .._toolchain.interpreter import install_command_for
from .._util import log
from .._util.cache import record_outputs_in_use, trim
from .._util.errors import BuildError
from .._util.files import digest, read_or_empty, write_files
from .._util.process import find_program
from .execute import Executor
from .failures import Failures
from .imports import imports_of, with_needed_libraries
from .load_check import LoadCheck
from .registrations import check_registrations
from .stable_abi import check_requirements, narrow_range


class Builder(contextlib.AbstractContextManager["Builder"]):
    """Compiles, links and checks. On exit it stops the check processes and trims the cache."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        cache: Path,
        targets: Mapping[BuildRequest, Sequence[Target]],
        notices: log.Notices,
    ) -> None:
        self._notices = notices
        self._folder, self._settings, self._cache, self._targets = folder, settings, cache, targets
        self._executor = Executor(folder, settings, cache)
        self._load_check = LoadCheck(folder, cache, settings.root)

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._load_check.close()
        runner = self._executor.runner
        record_outputs_in_use(
            self._folder, [request.spec.name for request in self._targets], runner.used
        )
        if runner.made:
            trim(self._cache, locked_folder=self._folder)
        # A compile error is followed by an edit too, but an interrupt leaves nothing running.
        if kind is None or issubclass(kind, BuildError):
            self._executor.precompiler.start_worker()

    def build(
        self, requirements: TensorFlowRequirements, siblings: BuiltExtensions, failures: Failures
    ) -> BuiltExtensions:
        """Compile all extensions in parallel, and return those that pass their checks."""
        plans = {request: list(map(self._plan, found)) for request, found in self._targets.items()}
        work = [(plan.target, plan.steps) for found in plans.values() for plan in found]
        errors = self._executor.run(
            work, before_running=self._start_checks, keep_going=failures.keep_going
        )
        built = {}
        for request, found in plans.items():
            with failures.of(request):
                _raise_together(errors, found)
                libraries = [
                    library for plan in found for library in self._libraries(request, plan)
                ]
                if self._settings.publish:
                    check_requirements([library.target for library in libraries], requirements)
                built[request] = libraries
                _report_driver(libraries[0])
        check_registrations(built, siblings)
        self._load_check.check_together({**siblings, **built})
        self._release_new_notices()
        return built

    def _release_new_notices(self) -> None:
        """A build that had nothing to do does not repeat what the last one said."""
        path = self._folder / f"notices-{digest([r.spec.name for r in self._targets])}"
        said = read_or_empty(path).decode(errors="replace").split("\0")
        self._notices.release(except_for=() if self._executor.runner.made else said)
        write_files({path: "\0".join(self._notices.given).encode(errors="replace")})

    def _start_checks(self) -> None:
        """Import TensorFlow while the compilers run: for one library, and for all together."""
        self._notices.release()
        first = {request: targets[0] for request, targets in self._targets.items()}
        self._load_check.warm_up(list(first.values())[:1])
        if len(together := [first[request] for request in first if request.has_loader]) > 1:
            self._load_check.warm_up(together)

    def _plan(self, target: Target) -> LibraryPlan:
        return plan_library(target, self._settings, self._folder)

    def _libraries(self, request: BuildRequest, plan: LibraryPlan) -> list[BuiltLibrary]:
        """Return the library of a plan that has run, and its CPU fallback if it needs one."""
        target, name = plan.target, request.spec.name
        try:
            main = self._relink_and_check(request, plan)
        except UndefinedSymbol as error:
            if not target.why_no_cuda:
                raise
            remedy = f"{error.remedy}\nCUDA was left out because {target.why_no_cuda}"
            raise BuildError(error.cause, remedy) from None
        if not self._settings.publish:
            _report_temporary_libraries(main)
        if not (target.cuda and target.spec.cuda == "auto" and request.needs_cpu_fallback):
            return [main]
        try:
            return [main, self._cpu_fallback(request, dataclasses.replace(target, cuda=None))]
        except BuildError as error:
            needs = ", ".join(main.cuda_sonames)
            effect = (
                f"importing it will need {needs}" if needs else "it has nothing to fall back on"
            )
            log.notice(f"{name}: the CPU build is left out, so {effect}. Without CUDA, {error}")
            return [main]

    def _cpu_fallback(self, request: BuildRequest, target: Target) -> BuiltLibrary:
        if not target.sources:
            raise BuildError("it has no sources.")
        log.info(
            f"{target.spec.name}: adding a CPU build, for machines that cannot run its CUDA code"
        )
        plan = self._plan(target)
        self._executor.run(
            [(target, plan.steps)],
            quiet=True,
            before_running=lambda: self._load_check.warm_up([target]),
        )
        library = self._relink_and_check(request, plan)
        registered = library.registrations["ops"] or library.registrations["kernels"]
        if not (registered or target.spec.pybind11):
            raise BuildError("it registers nothing.")
        return library

    def _relink_and_check(self, request: BuildRequest, plan: LibraryPlan) -> BuiltLibrary:
        """Run the steps that depend on what the first link imports, and then the load check."""
        target = with_needed_libraries(plan.target, imports_of(plan.link.output, plan.target))
        plan = self._relinked(plan, target)
        # The library embeds its range of versions, so a narrower one needs another link too.
        target = narrow_range(target, imports_of(plan.link.output, target)["c_api"])
        plan = self._relinked(plan, target)
        library = self._load_check.check(self._without_local_run_paths(plan), plan, request)
        return dataclasses.replace(
            library, inputs=self._executor.runner.record.files_of(plan.steps)
        )

    def _relinked(self, plan: LibraryPlan, target: Target) -> LibraryPlan:
        revised = plan if target is plan.target else self._plan(target)
        if revised.link != plan.link:
            self._executor.run([(target, revised.steps)])
        return revised

    def _without_local_run_paths(self, plan: LibraryPlan) -> Path:
        target, spec, step = plan.target, plan.target.spec, plan.link
        if self._settings.publish and target.tensorflow.system == "linux":
            imports = imports_of(step.output, target)
            kept = published_run_paths(
                imports["run_paths"],
                imports["needed"],
                spec.runtime_library_dirs,
                spec.extra_link_args,
            )
            if kept != imports["run_paths"]:
                step = run_path_step(
                    step.output, kept, find_program("patchelf", self._settings.path)
                )
                self._executor.run([(target, [step])])
        return step.output


def _raise_together(errors: Mapping[Path, BuildError], plans: Sequence[LibraryPlan]) -> None:
    """Raise one error for all the failed steps of an extension, those of host sources first."""
    steps = [step for plan in plans for step in plan.steps if step.output in errors]
    steps.sort(key=lambda step: isinstance(step, CompileStep) and step.source.language == "cuda")
    causes = collections.defaultdict(list)  # by remedy, which many sources may share
    for error in (errors[step.output] for step in steps):
        causes[error.remedy].append(error.cause)
    lines = [line for remedy, listed in causes.items() for line in (*listed, remedy)]
    if lines:
        raise BuildError("\n".join(filter(None, lines[:-1])), lines[-1])


def _report_driver(library: BuiltLibrary) -> None:
    if "libcuda.so.1" in library.cuda_sonames:
        log.notice(
            f"{library.target.spec.name} calls CUDA's driver API, so it loads only where NVIDIA's "
            "driver (libcuda.so.1) is installed. The build has checked it with a stub in its place."
        )


def _report_temporary_libraries(library: BuiltLibrary) -> None:
    """Say what to install in place of the CUDA libraries that the installer is about to delete."""
    target = library.target
    temporary = {library_of(path.name) for path in target.cuda_files if is_temporary(path)}
    for soname in library.cuda_sonames:
        if target.cuda and library_of(soname) in temporary:
            wheel = wheel_for(library_of(soname), target.cuda.toolkit.version)
            log.notice(
                f"{target.spec.name} needs {soname}, which came from the installer's temporary "
                "build environment. Install it where the op will run"
                + (
                    f": {install_command_for(target.tensorflow.interpreter, wheel)}"
                    if wheel
                    else "."
                )
            )
