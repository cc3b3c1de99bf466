"""Build a project's extensions, and install them in the source tree, a build folder or both."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._build.failures import Failures, label
from .._build.session import Session
from .._config.spec import Spec
from .._model import BuildRequest, BuiltLibrary
from .._package import install
from .._util import log
from .._util.errors import BuildError, disk_errors
from .._util.files import record_of, write_files
from .compile_commands import write_compile_commands
from .declaration import watch_folders_of
from .inputs import Invocation, render_inputs
from .lock import build_folder_lock
from .project import Project, library_paths
from .undeclared import remove_from_source


def build_in_place(project: Project, config: Mapping[str, str], invocation: Invocation) -> None:
    session = Session(Path.cwd(), project.requirements, is_project=True, config=config)
    builder = ProjectBuilder(invocation)
    watch_folders_of(source.path for spec in project.specs for source in spec.sources)
    required = tuple(spec for spec in project.specs if not spec.optional)
    batches = dict.fromkeys((spec,) if spec.optional else required for spec in project.specs)
    with build_folder_lock("build"):
        for batch in batches:
            try:
                builder.build(project, batch, session)
            except BuildError as error:
                if batch == required:
                    raise
                log.warn(f'building extension "{batch[0].name}" failed: {error}')
        builder.finish(project, project.specs)


class ProjectBuilder:
    def __init__(self, invocation: Invocation | None, build_lib: Path | None = None) -> None:
        """A build in place has an `invocation`. A wheel is made from `build_lib`."""
        self._invocation, self._build_lib, self._in_place = invocation, build_lib, bool(invocation)
        self._built: dict[BuildRequest, list[BuiltLibrary]] = {}

    def build(
        self, project: Project, specs: Sequence[Spec], session: Session, has_data: bool = False
    ) -> None:
        """Build these extensions together. With `has_data`, `build_lib` has the package's data."""
        session.override(precompile_afterwards=self._in_place)
        with log.holding_notices():
            requests = {self._request(project, spec, has_data): spec for spec in specs}
            names = {spec.name for spec in specs}
            siblings = {key: lib for key, lib in self._built.items() if key.spec.name not in names}
            failures = Failures(session.settings.keep_going)
            with session.build(list(requests), siblings, failures=failures) as built:
                for request, libraries in built.items():
                    self._install(project, requests[request], libraries, session)
                    self._built[request] = libraries
            failures.raise_summary(built)
        for request in built if failures.keep_going else ():
            log.info(f"built {label(request)}")

    def finish(
        self,
        project: Project,
        declared: Sequence[Spec],
        ordinary: Sequence[Any] = (),
        include_dirs: Sequence[str] = (),
    ) -> None:
        """`ordinary` are setuptools' own extensions, and `include_dirs` is for those."""
        if self._in_place:
            remove_from_source(project, declared)
        if self._in_place and self._built:
            plans = [libraries[0].plan for libraries in self._built.values()]
            write_compile_commands(Path.cwd(), plans, ordinary, include_dirs)

    def _request(self, project: Project, spec: Spec, has_data: bool) -> BuildRequest:
        if spec.output and [other.output for other in project.specs].count(spec.output) > 1:
            raise BuildError(
                f"Two extensions have the output {spec.output}.", "Change one of them."
            )
        names = [*(other.name for other in project.specs), *project.ordinary_modules]
        if names.count(spec.name) > 1:
            raise BuildError(f"Two extensions are named {spec.name}.", "Rename one of them.")
        in_wheel, library = library_paths(spec.name, spec.output, project.package_dir)
        if not spec.output:
            in_place = self._in_place or self._builds_into_source(in_wheel, library)
            with disk_errors():
                install.refuse_to_overwrite(spec.name, library.absolute().with_suffix(""), in_place)
            parent = spec.name.rpartition(".")[0]
            if parent and not project.installs(parent) and any(library.parent.glob("*.py")):
                log.notice(
                    f"{spec.name} is in the package {parent}, whose Python files will not be "
                    f"installed. Add {parent!r} to packages, in setup() or [tool.setuptools]."
                )
        if self._build_lib and not self._in_place:
            spec = dataclasses.replace(spec, output=spec.output and in_wheel.as_posix())
            # The libraries that the package ships are then in the build folder.
            library = self._build_lib / in_wheel if has_data else library
        return BuildRequest(
            spec,
            library.absolute().parent,
            needs_cpu_fallback=not (self._in_place or spec.output),
            has_loader=not spec.output,
        )

    def _builds_into_source(self, in_wheel: Path, in_source: Path) -> bool:
        """Tell whether the build folder is the source tree, as with `--build-lib .`."""
        folder = self._build_lib and (self._build_lib / in_wheel).parent.resolve()
        return folder == in_source.parent.resolve()

    def _install(
        self, project: Project, spec: Spec, libraries: list[BuiltLibrary], session: Session
    ) -> None:
        in_wheel, in_source = library_paths(spec.name, spec.output, project.package_dir)
        arguments = libraries, project.name, session.settings.publish
        if self._build_lib and spec.output:
            in_build = self._build_lib / in_wheel
            is_source = self._builds_into_source(in_wheel, in_source)
            install.install_library(in_build, libraries, in_place=is_source)
            record_of(in_build).unlink(missing_ok=True)  # MANIFEST.in may have brought it here
        elif self._build_lib:
            package = (self._build_lib / in_wheel).absolute().with_suffix("")
            install.install_package(package, *arguments)
        if self._invocation and spec.output:
            install.install_library(in_source, libraries, in_place=True)
            inputs = render_inputs(libraries, in_source.parent, project, self._invocation, session)
            write_files({record_of(in_source): inputs})
        elif self._invocation:
            package = in_source.absolute().with_suffix("")
            inputs = render_inputs(libraries, package, project, self._invocation, session)
            install.install_package(package, *arguments, inputs)
