"""The build_ext command: it tells setuptools what a TFExtension reads and writes."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import MethodType
from typing import Any, cast

from setuptools import Extension
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

from .._config.flags import CYTHON_2
from .._package.install import expected_files, generated_files
from .._project.lock import build_folder_lock
from .._util import log
from .._util.errors import BuildError
from .builder import ExtensionBuilder, command_spec, own_extensions, paths_of
from .extension import TFExtension
from .ordinary import build_ordinary
from .patches import intercept_distutils_method
from .sdist import source_files


class TFBuildExt(build_ext):
    """Builds TFExtensions. A project gets it automatically, with no `cmdclass` entry."""

    command_name = "build_ext"  # without it, distutils looks options up by the class's name

    def run(self) -> None:
        added = set(type(self).__mro__) - set(TFBuildExt.__mro__)
        is_overridden = any("build_extension" in vars(cls) for cls in added)
        self._tf_builder = ExtensionBuilder(self, one_at_a_time=is_overridden)
        for ext in self.extensions or ():  # Cython runs before distutils' build_extension.
            if not isinstance(ext, TFExtension) and CYTHON_2 in (ext.extra_compile_args or ()):
                cast(Any, ext).cython_directives = {"language_level": 2}
        build: Any = self.get_finalized_command("build")
        with (
            build_folder_lock(build.build_base),
            intercept_distutils_method("build_extensions", self._tf_build_extensions, self),
            intercept_distutils_method("build_extension", self._tf_build_extension, self),
        ):
            # setuptools links these libraries, but only the `build` command makes them.
            if self.distribution.has_c_libraries():
                self.run_command("build_clib")
            super().run()
            self._tf_builder.finish()

    def build_extension(self, ext: Extension) -> None:
        super().build_extension(ext)
        if isinstance(ext, TFExtension) and not (
            ext.optional or ext.name in self._tf_builder.tried
        ):
            log.notice(
                f"the project's build_extension did not pass {ext.name} to its base class, so it "
                "is built afterwards. To skip it, take it out of ext_modules or set optional=True."
            )
            self._tf_build_extension(super().build_extension, ext)

    def _tf_build_extensions(self, original: Callable[[], None]) -> None:
        if not self.parallel:
            original()
            return
        # With -j distutils calls build_extension in threads, where Ctrl-C would not reach a build.
        # So TFExtensions, which compile in parallel anyway, stay in this thread.
        others: Any = copy.copy(self)
        others.extensions = [ext for ext in self.extensions if not isinstance(ext, TFExtension)]
        others.build_extension = self.build_extension
        with ThreadPoolExecutor(1) as pool:
            ordinary = pool.submit(cast(MethodType, original).__func__, others)
            with _with_extensions(self, own_extensions(self), parallel=None):
                original()
            ordinary.result()

    def _tf_build_extension(self, original: Callable[[Extension], None], ext: Extension) -> None:
        try:
            if isinstance(ext, TFExtension):
                self._tf_builder.build(ext)
            else:
                build_ordinary(self, ext, original)
        except BuildError as error:
            # In an editable build, older setuptools prints the traceback of any exception.
            if self.editable_mode and not ext.optional:
                raise SystemExit(f"error: {error}") from None
            raise CompileError(str(error)) from None

    def get_ext_filename(self, fullname: str) -> str:
        if ext := _named(self, fullname):
            return str(paths_of(self, ext)[0].relative_to(self.build_lib))
        base: Any = super()
        return str(base.get_ext_filename(fullname))

    def get_ext_fullpath(self, ext_name: str) -> str:
        if ext := _named(self, self.get_ext_fullname(ext_name)):
            in_build, in_source = paths_of(self, ext)
            return str(in_source.absolute() if self.inplace else in_build)
        return str(super().get_ext_fullpath(ext_name))

    def copy_extensions_to_source(self) -> None:
        # TFExtensions are installed there already, without writing into a loaded library.
        with _only_ordinary(self):
            super().copy_extensions_to_source()

    def get_outputs(self) -> list[str]:
        ours = _output_mapping(self)
        with _only_ordinary(self):
            return sorted({*super().get_outputs(), *ours})

    def get_output_mapping(self) -> dict[str, str]:
        ours = _output_mapping(self) if self.inplace else {}
        with _only_ordinary(self):
            return {**super().get_output_mapping(), **ours}

    def get_source_files(self) -> list[str]:
        specs = (command_spec(self, ext) for ext in own_extensions(self))
        try:
            ours = [file for spec in specs for file in source_files(spec, Path.cwd())]
        except BuildError as error:
            raise CompileError(str(error)) from None
        with _only_ordinary(self):
            return [*super().get_source_files(), *ours]


def _named(command: TFBuildExt, name: str) -> TFExtension | None:
    named = (ext for ext in own_extensions(command) if command.get_ext_fullname(ext.name) == name)
    return next(named, None)


def _output_mapping(command: TFBuildExt) -> dict[str, str]:
    """Map each generated file in the build folder to its place in the source tree."""
    mapping = {}
    for ext in own_extensions(command):
        name, (built, source) = command.get_ext_fullname(ext.name), paths_of(command, ext)
        if ext.output:
            if built.is_file() or not ext.optional:
                mapping[str(built)] = str(source)
            continue
        built = built.with_suffix("")
        paths = generated_files(built) or ([] if ext.optional else expected_files(built, name))
        if paths and command.inplace:
            paths += expected_files(built, name, in_place=True)
        for path in paths:
            mapping[str(path)] = str(source.parent / path.relative_to(built.parent))
    return mapping


def _only_ordinary(command: TFBuildExt) -> contextlib.AbstractContextManager[None]:
    ordinary = (ext for ext in command.extensions if not isinstance(ext, TFExtension))
    return _with_extensions(command, ordinary, command.parallel)


@contextlib.contextmanager
def _with_extensions(
    command: Any, extensions: Iterable[Extension], parallel: object
) -> Iterator[None]:
    """Make the base class's methods see only these extensions."""
    before = command.extensions, command.parallel
    command.extensions, command.parallel = list(extensions), parallel
    try:
        yield
    finally:
        command.extensions, command.parallel = before
