"""Pass a build_ext command's TFExtensions to the project's builder, as setuptools asks for them."""

import threading
from pathlib import Path
from typing import Any

from .._config.spec import Spec
from .._package.install import remove_package
from .._project.builder import ProjectBuilder
from .._project.project import library_paths
from .._project.undeclared import remove_earlier_outputs, remove_from_build
from .._util.errors import BuildError
from .._util.files import is_generated
from .command_options import with_command_options
from .extension import TFExtension, spec_of
from .in_place import describe_invocation
from .patches import has_run
from .project import open_session, project_of


def own_extensions(command: Any) -> list[TFExtension]:
    return [ext for ext in command.extensions if isinstance(ext, TFExtension)]


def command_spec(command: Any, ext: TFExtension) -> Spec:
    return with_command_options(spec_of(ext, command.get_ext_fullname(ext.name)), command)


def paths_of(command: Any, ext: TFExtension) -> tuple[Path, Path]:
    """Return the main library's path under build/, and in the source tree."""
    name, folders = command.get_ext_fullname(ext.name), command.distribution.package_dir or {}
    in_wheel, in_source = library_paths(name, ext.output, folders)
    return command.build_lib / in_wheel, in_source


class ExtensionBuilder:
    def __init__(self, command: Any, one_at_a_time: bool) -> None:
        """`one_at_a_time` is for a project that changes each extension just before its build."""
        self._command, self._one_at_a_time = command, one_at_a_time
        # These are read now, because setuptools clears `inplace` and build_ordinary sets `force`.
        invocation = describe_invocation(command) if command.inplace else None
        self._force, self._parallel = bool(command.force), command.parallel
        self._builder = ProjectBuilder(invocation, Path(command.build_lib))
        self._built: set[Spec] = set()
        self.tried: set[str] = set()  # the names of the extensions that `build` has been given
        self._failure: BuildError | None = None
        self._lock = threading.Lock()  # a project may call build_extension from several threads

    def build(self, ext: TFExtension) -> None:
        """Build an extension, together with the others that can compile in parallel with it."""
        with self._lock:
            self.tried.add(ext.name)
            if self._built and command_spec(self._command, ext) in self._built:
                return
            if self._failure and not ext.optional:
                raise self._failure
            required = [other for other in own_extensions(self._command) if not other.optional]
            try:
                self._build_batch([ext] if ext.optional or self._one_at_a_time else required)
            except BuildError as error:
                if ext.optional:  # the wheel must not get an earlier build of it
                    library = paths_of(self._command, ext)[0]
                    remove_package(library.with_suffix(""))
                    if is_generated(library):
                        library.unlink()
                else:
                    self._failure = error
                raise

    def _build_batch(self, batch: list[TFExtension]) -> None:
        command, distribution = self._command, self._command.distribution
        session = open_session(distribution)
        session.override(
            debug=session.settings.debug or bool(command.debug),
            force=self._force,
            jobs=(self._parallel if type(self._parallel) is int else session.settings.jobs) or None,
        )
        specs = [command_spec(command, ext) for ext in batch]
        has_data = has_run(distribution, "build_py")
        self._builder.build(project_of(distribution), specs, session, has_data)
        self._built.update(specs)

    def finish(self) -> None:
        command, build_lib = self._command, Path(self._command.build_lib)
        project = project_of(command.distribution)
        declared = [*project.specs, *(command_spec(command, e) for e in own_extensions(command))]
        # A folder that the user has named with --build-lib may hold other projects too.
        if build_lib.parent == Path(command.get_finalized_command("build").build_base):
            remove_from_build(project, declared, build_lib)
        remove_earlier_outputs(project, build_lib)
        ordinary = [ext for ext in command.extensions if not isinstance(ext, TFExtension)]
        self._builder.finish(project, declared, ordinary, command.include_dirs)
