"""Build a build_ext command's TFExtensions, and install their generated packages."""

import dataclasses
import os
import threading
from pathlib import Path
from typing import Any

from setuptools import Extension

from .._build.failures import Failures, label
from .._build.session import Session
from .._config.spec import Spec
from .._model import BuildRequest, BuiltLibrary
from .._package import install
from .._package.inputs import render_inputs
from .._shared._file_state import FileState, state_of
from .._util import log
from .._util.errors import BuildError, disk_errors
from .._util.files import is_generated, record_of, write_files
from .command_options import with_command_options
from .compile_commands import write_compile_commands
from .extension import TFExtension, spec_of
from .in_place import describe_invocation
from .outputs import path_in_wheel, remove_earlier_outputs
from .patches import has_run
from .project import open_session, tf_extensions


class ExtensionBuilder:
    def __init__(self, command: Any, one_at_a_time: bool = False) -> None:
        """`one_at_a_time` is for a project that changes each extension just before its build."""
        self._command, self._one_at_a_time = command, one_at_a_time
        # These are saved now, because setuptools clears `inplace` and build_ordinary sets `force`.
        self._in_place, self._force = bool(command.inplace), bool(command.force)
        self._parallel = command.parallel
        self._built: dict[BuildRequest, list[BuiltLibrary]] = {}
        self.tried: set[str] = set()  # the names of the extensions that `build` has been given
        self._failure: BuildError | None = None
        self._lock = threading.Lock()  # a project may call build_extension from several threads

    def extensions(self) -> list[TFExtension]:
        return [ext for ext in self._command.extensions if isinstance(ext, TFExtension)]

    def name(self, ext: Extension) -> str:
        return str(self._command.get_ext_fullname(ext.name))

    def named(self, name: str) -> TFExtension | None:
        return next((ext for ext in self.extensions() if self.name(ext) == name), None)

    def spec(self, ext: TFExtension) -> Spec:
        spec = with_command_options(spec_of(ext, self.name(ext)), self._command)
        if spec.output and not self._in_place:
            return dataclasses.replace(spec, output=path_in_wheel(spec.output, self._command))
        return spec

    def library_paths(self, ext: TFExtension) -> tuple[Path, Path]:
        """Return the main library's path under build/, and in the source tree."""
        if ext.output:
            in_wheel = path_in_wheel(ext.output, self._command)
            return Path(self._command.build_lib, in_wheel), Path(ext.output)
        in_build, in_source = map(install.main_library, self.folders(self.name(ext)))
        return in_build, in_source

    def _builds_into_source(self, ext: TFExtension) -> bool:
        """Tell whether the build folder is the source tree, as with `--build-lib .`."""
        in_build, in_source = self.library_paths(ext)
        return in_build.parent.resolve() == in_source.parent.resolve()

    def folders(self, name: str) -> tuple[Path, Path]:
        """Return a generated package's folder under build/, and in the source tree."""
        *parents, last = name.split(".")
        source = self._command.get_finalized_command("build_py").get_package_dir(".".join(parents))
        return Path(self._command.build_lib, *parents, last), Path(source, last)

    def build(self, ext: TFExtension) -> None:
        """Build an extension, together with the others that can compile in parallel with it."""
        with self._lock:
            self.tried.add(ext.name)
            if self._built and self.spec(ext) in (request.spec for request in self._built):
                return
            if self._failure and not ext.optional:
                raise self._failure
            required = [other for other in self.extensions() if not other.optional]
            try:
                self._build_batch([ext] if ext.optional or self._one_at_a_time else required)
            except BuildError as error:
                if ext.optional:  # the wheel must not get an earlier build of it
                    install.remove_package(self.folders(self.name(ext))[0])
                    if is_generated(library := self.library_paths(ext)[0]):
                        library.unlink()
                else:
                    self._failure = error
                raise

    def _build_batch(self, batch: list[TFExtension]) -> None:
        session = open_session(self._command.distribution)
        settings = session.settings
        session.override(
            debug=settings.debug or bool(self._command.debug),
            force=self._force,
            jobs=(self._parallel if type(self._parallel) is int else settings.jobs) or None,
            precompile_afterwards=self._in_place,
        )
        with log.holding_notices():
            requests = {self._request(ext): ext for ext in batch}
            names = {request.spec.name for request in requests}
            siblings = {key: lib for key, lib in self._built.items() if key.spec.name not in names}
            failures = Failures(settings.keep_going)
            with session.build(list(requests), siblings, failures=failures) as built:
                for request, libraries in built.items():
                    self._install(requests[request], libraries, session)
                    self._built[request] = libraries
            failures.raise_summary(built)
        for request in built if settings.keep_going else ():
            log.info(f"built {label(request)}")

    def _install(self, ext: TFExtension, libraries: list[BuiltLibrary], session: Session) -> None:
        if ext.output:
            in_build, in_source = self.library_paths(ext)
            install.install_library(in_build, libraries, self._builds_into_source(ext))
            record_of(in_build).unlink(missing_ok=True)  # MANIFEST.in may have brought it here
            if self._in_place:
                install.install_library(in_source, libraries, in_place=True)
                # A checkout may bring back an earlier library, so that is watched too.
                installed = state_of(in_source.absolute()).with_checksum()
                inputs = self._inputs(libraries, in_source.parent, session, installed)
                write_files({record_of(in_source): inputs})
            return
        in_build, in_source = (folder.absolute() for folder in self.folders(self.name(ext)))
        arguments = libraries, self._command.distribution.get_name(), session.settings.publish
        install.install_package(in_build, *arguments)
        if self._in_place:
            inputs = self._inputs(libraries, in_source, session)
            install.install_package(in_source, *arguments, inputs)

    def _inputs(
        self, libraries: list[BuiltLibrary], folder: Path, session: Session, *more: FileState
    ) -> bytes:
        invocation = describe_invocation(self._command)
        invocation = dataclasses.replace(invocation, files=[*invocation.files, *more])
        return render_inputs(
            libraries,
            folder,
            invocation,
            session.settings,
            session.caches,
            session.sanitizer_prefix,
        )

    def _request(self, ext: TFExtension) -> BuildRequest:
        command, spec = self._command, self.spec(ext)
        declared = command.distribution.ext_modules
        outputs = [other.output for other in tf_extensions(command.distribution)]
        if ext.output and outputs.count(ext.output) > 1:
            raise BuildError(f"Two extensions have the output {ext.output}.", "Change one of them.")
        if sum(self.name(other) == spec.name for other in declared) > 1:
            raise BuildError(f"Two extensions are named {spec.name}.", "Rename one of them.")
        if not ext.output:
            self._check_package(spec, self._in_place or self._builds_into_source(ext))
        in_build, in_source = self.library_paths(ext)
        # Once build_py has copied the package's data, the libraries that it ships are in build/.
        is_copied = has_run(command.distribution, "build_py") and not self._in_place
        return BuildRequest(
            spec,
            (in_build if is_copied else in_source).absolute().parent,
            needs_cpu_fallback=not (self._in_place or ext.output),
            has_loader=not ext.output,
        )

    def _check_package(self, spec: Spec, in_place: bool) -> None:
        command, in_source = self._command, self.folders(spec.name)[1]
        parent = spec.name.rpartition(".")[0]
        is_listed = not parent or parent in (command.distribution.packages or ())
        if not is_listed and any(in_source.parent.glob("*.py")):
            log.notice(
                f"{spec.name} is in the package {parent}, whose Python files will not be "
                f"installed. Add {parent!r} to packages, in setup() or [tool.setuptools]."
            )
        with disk_errors():
            install.refuse_to_overwrite(spec.name, in_source.absolute(), in_place=in_place)

    def finish(self) -> None:
        self._remove_undeclared()
        outputs = (ext for ext in tf_extensions(self._command.distribution) if ext.output)
        remove_earlier_outputs(self._command.build_lib, [self.library_paths(e)[0] for e in outputs])
        if self._in_place and self._built:
            plans = [libraries[0].plan for libraries in self._built.values()]
            ordinary = [ext for ext in self._command.extensions if not isinstance(ext, TFExtension)]
            write_compile_commands(Path.cwd(), plans, ordinary, self._command.include_dirs)

    def _remove_undeclared(self) -> None:
        """Remove what was built for extensions that have since been renamed or dropped."""
        build_lib, distribution = self._command.build_lib, self._command.distribution
        extensions = (*self.extensions(), *tf_extensions(distribution))
        names = {self.name(ext) for ext in extensions if not ext.output}
        declared = {folder for name in names for folder in self.folders(name)}
        # A folder that the user has named with --build-lib may hold other projects too.
        build_base = self._command.get_finalized_command("build").build_base
        tree = os.walk(build_lib) if Path(build_lib).parent == Path(build_base) else ()
        built = install.generated_packages(Path(folder) for folder, _, _ in tree)
        # Each generated package, and its counterpart in the source tree.
        found = {
            path: self.folders(".".join(path.relative_to(build_lib).parts))[1] for path in built
        }
        # With several setup scripts in one folder, each declares only some of the extensions.
        if self._in_place and len(list(Path().glob("*setup*.py"))) <= 1:
            build_py = self._command.get_finalized_command("build_py")
            parents = {
                Path(build_py.get_package_dir(p)) for p in ["", *(distribution.packages or ())]
            }
            parents |= {folder.parent for folder in declared}
            found = {path: path for path in install.generated_packages(parents)} | found
        for path, source in found.items():
            if path not in declared and not install.is_copied(source, distribution.get_name()):
                log.info(f"removing {path}, because no extension has that name")
                install.remove_package(path)
