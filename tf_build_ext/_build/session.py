"""The Session: what setuptools, the command line and load() use to build."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from .._commands.plan import plan_library
from .._config.pyproject import read_table
from .._config.requirements import TensorFlowRequirements
from .._config.settings import Settings, read_settings
from .._model import (
    HEADERS,
    PACKAGE,
    PUBLIC_HEADERS,
    BuildRequest,
    BuiltExtensions,
    HostCompiler,
    LibraryPlan,
    Target,
    TensorFlow,
)
from .._shared._remedies import join
from .._toolchain.host import find_host_compiler
from .._toolchain.inputs import check_files
from .._toolchain.interpreter import choose_tensorflows, report_unknown_target
from .._toolchain.sanitizer import sanitizer_variables, with_variables
from .._toolchain.target import discover_targets
from .._util import log
from .._util.cache import header_cache, mark_recently_used, open_cache, open_workspace
from .._util.errors import disk_errors
from .._util.files import digest, write_files
from .._util.runner import prepare
from .builder import Builder
from .failures import Failures
from .head_start import compiling_runtime


class Session:
    """The settings, the cache and the toolchain of one run.

    Each is set up on first use, so a command fails only on a setting that it needs.
    """

    def __init__(
        self,
        root: Path,
        requirements: TensorFlowRequirements | None = None,
        environ: Mapping[str, str] | None = None,
        is_project: bool = False,
        config: Mapping[str, str] | None = None,
    ) -> None:
        """With `is_project`, the settings of the pyproject.toml in `root` count too."""
        self._root, self._environ, self._is_project = root, environ, is_project
        self._config = config
        self.requirements = requirements or TensorFlowRequirements()

    @cached_property
    def settings(self) -> Settings:
        in_file = read_table(self._root).settings if self._is_project else {}
        return read_settings(self._root, self._environ, in_file, self._config)

    def override(self, **settings: Any) -> None:
        """Apply the caller's options, which take precedence over the environment."""
        self.settings = dataclasses.replace(self.settings, **settings)

    @cached_property
    def cache(self) -> Path:
        return open_cache(self.settings.cache_dir)

    @property
    def caches(self) -> list[Path]:
        return list(dict.fromkeys([self.cache, header_cache(self.cache, self.settings.launcher)]))

    @cached_property
    def tensorflows(self) -> list[TensorFlow]:
        return choose_tensorflows(self.settings, self.requirements, self.cache)

    @cached_property
    def host(self) -> HostCompiler:
        needs_clang = any(tensorflow.has_libcxx for tensorflow in self.tensorflows)
        return find_host_compiler(self.settings, needs_clang)

    @cached_property
    def _sanitizer(self) -> dict[str, str]:
        return sanitizer_variables(self.host, self.settings) if self.settings.sanitize else {}

    @property
    def sanitizer_prefix(self) -> str | None:
        """What has to come before `python` to run a build with --sanitize."""
        assignments = [f"{name}={value}" for name, value in self._sanitizer.items()]
        return join(["env", *assignments]) if assignments else None

    @cached_property
    def _header_root(self) -> Path:
        """A copy of the plugin's headers, in a folder that is named after their content.

        pip installs the plugin in a new temporary folder for each build. With that folder in the
        commands, no object could be reused, and an editor would not find the headers. A user's
        script gets the installed headers instead, because the cache may be cleared before it runs.
        """
        paths = sorted([*HEADERS.rglob("*.*"), *PUBLIC_HEADERS.rglob("*.*")])
        files = {path.relative_to(PACKAGE): path.read_bytes() for path in paths}
        cache = header_cache(self.cache, self.settings.launcher)
        entry = cache / "includes" / digest(list(files.items()))
        write_files({entry / name: content for name, content in files.items()})
        mark_recently_used(entry)
        return entry

    def targets(self, request: BuildRequest) -> list[Target]:
        """Return the libraries to build for an extension, and write their generated headers."""
        tensorflows = [with_variables(found, self._sanitizer) for found in self.tensorflows]
        found = discover_targets(request, self.settings, tensorflows, self.host, self.cache)
        if not request.spec.stable_abi:
            report_unknown_target(
                request.spec.name, tensorflows[0], self.settings, self.requirements
            )
        for target in found:
            write_files(target.overlay.files)
            for folder in target.overlay.first:
                mark_recently_used(folder.parent)
        return found

    @contextlib.contextmanager
    def build(
        self,
        requests: Sequence[BuildRequest],
        siblings: BuiltExtensions | None = None,
        workspace: str | None = None,
        failures: Failures | None = None,
    ) -> Iterator[BuiltExtensions]:
        """Build and check extensions, and hold the lock while the caller copies them.

        `siblings` are the project's extensions that were built earlier. Builds with the same
        `workspace` share their objects, and by default those of one project folder do. An
        error is raised, unless `failures` keeps it.
        """
        settings, failures = self.settings, failures or Failures()
        with (
            disk_errors(),
            compiling_runtime(requests, settings, self.cache, self._header_root),
            log.holding_notices() as notices,
        ):
            if failures.keep_going:  # Without these, the whole build fails and not each extension.
                _ = self.tensorflows, self.host
            if settings.verbose or settings.publish:
                notices.release()
            targets = {}
            for request in requests:
                with failures.of(request):
                    check_files(request.spec, settings.root)
                    relocated = partial(dataclasses.replace, header_root=self._header_root)
                    targets[request] = list(map(relocated, self.targets(request)))
            with (
                open_workspace(self.cache, workspace or digest(settings.root)) as folder,
                Builder(folder, settings, self.cache, targets, notices) as builder,
            ):
                yield builder.build(self.requirements, siblings or {}, failures)

    def plan_for_script(self, request: BuildRequest, folder_key: object) -> LibraryPlan:
        """Plan a library for the user's own script or Makefile, and make the files it expects."""
        (target,) = self.targets(request)
        folder = self.cache / "scripts" / digest(folder_key)
        plan = plan_library(dataclasses.replace(target, is_for_script=True), self.settings, folder)
        for step in plan.objects:
            prepare(step)
        mark_recently_used(folder)
        return plan
