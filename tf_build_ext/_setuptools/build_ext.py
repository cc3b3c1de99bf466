"""The build_ext command: TFExtensions go to the pipeline, and the rest to setuptools."""

from __future__ import annotations

import dataclasses
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from setuptools import Extension
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

from .. import _log
from .._declare.settings import read_settings
from .._declare.spec import Spec
from .._emit.layout import PACKAGE_FILES, generated_files, main_library
from .._errors import BuildError
from .extension import TFExtension, spec_of
from .project import wanted_by
from .sdist import source_files

if TYPE_CHECKING:
    from .._pipeline import Order


class TFBuildExt(build_ext):
    """Builds TFExtensions. A project gets it without asking, on top of its own build_ext."""

    command_name = "build_ext"  # distutils files options under it, or else the class's name

    def initialize_options(self) -> None:
        super().initialize_options()
        self._tf_in_place = False
        self._tf_built: set[Spec] = set()
        self._tf_failure: BuildError | None = None
        self._tf_lock = threading.Lock()  # -j calls build_extension from several threads

    def run(self) -> None:
        self._tf_in_place = bool(self.inplace)  # setuptools clears it during the build
        super().run()

    def build_extension(self, ext: Extension) -> None:
        if not isinstance(ext, TFExtension):
            super().build_extension(ext)
            return
        with self._tf_lock:
            try:
                self._tf_build(ext)
            except BuildError as error:
                if ext.optional:
                    from .._emit.package import remove

                    remove(self._tf_stems(ext)[0])  # a wheel must not get an outdated one
                raise CompileError(str(error)) from None

    def _tf_build(self, ext: TFExtension) -> None:
        from .._pipeline import build

        if self._tf_spec(ext) in self._tf_built:
            return
        if self._tf_failure and not ext.optional:
            raise self._tf_failure
        # Extensions compile side by side, unless one may fail or a subclass prepares each.
        alone = ext.optional or type(self).build_extension is not TFBuildExt.build_extension
        batch = [ext] if alone else [each for each in self._tf_extensions() if not each.optional]
        orders = [self._tf_order(each) for each in batch]
        settings = read_settings(Path.cwd())
        jobs = self.parallel if type(self.parallel) is int else None
        settings = dataclasses.replace(
            settings, debug=bool(self.debug), force=bool(self.force), jobs=jobs or settings.jobs
        )
        try:
            build(orders, settings, wanted_by(self.distribution), self.distribution.get_name())
        except BuildError as error:
            self._tf_failure = None if ext.optional else error
            raise
        self._tf_built.update(order.spec for order in orders)

    def _tf_order(self, ext: TFExtension) -> Order:
        from .._pipeline import Order

        spec = self._tf_spec(ext)
        stem, source_stem = self._tf_stems(ext)
        if sum(self.get_ext_fullname(each.name) == spec.name for each in self.extensions) > 1:
            raise BuildError(f"Two extensions are named {spec.name}.", "Rename one of them.")
        package = spec.name.rpartition(".")[0]
        packaged = self.distribution.packages or ()
        if package and package not in packaged and any(source_stem.parent.glob("*.py")):
            _log.notice(
                f"{spec.name} is in the package {package}, whose Python files will not be "
                f"installed. Add {package!r} to packages=[...] in setup()."
            )
        return Order(spec, stem.absolute(), source_stem.absolute(), self._tf_in_place)

    def _tf_spec(self, ext: TFExtension) -> Spec:
        """Add the command's own options, such as -I, -D and the libraries of build_clib."""
        spec = spec_of(ext, self.get_ext_fullname(ext.name))
        # setuptools adds these for Python's headers. They differ in each build environment.
        pythons = {sysconfig.get_path("include"), sysconfig.get_path("platinclude")}
        pythons |= {os.path.join(sys.exec_prefix, "include"), sysconfig.get_config_var("LIBDIR")}
        options: Any = self

        def own(folders: list[str] | None) -> tuple[str, ...]:
            return tuple(folder for folder in folders or () if folder not in pythons)

        return dataclasses.replace(
            spec,
            include_dirs=spec.include_dirs + own(options.include_dirs),
            define_macros=(*(options.define or ()), *spec.define_macros),
            undef_macros=(*(options.undef or ()), *spec.undef_macros),
            library_dirs=spec.library_dirs + own(options.library_dirs),
            libraries=(*spec.libraries, *(options.libraries or ())),
            runtime_library_dirs=(*spec.runtime_library_dirs, *(options.rpath or ())),
            extra_objects=(*spec.extra_objects, *(options.link_objects or ())),
        )

    def _tf_extensions(self) -> list[TFExtension]:
        return [each for each in self.extensions if isinstance(each, TFExtension)]

    def _tf_stems(self, ext: TFExtension) -> tuple[Path, Path]:
        """Return the generated package's place in the build folder and in the source tree."""
        *package, name = self.get_ext_fullname(ext.name).split(".")
        build_py: Any = self.get_finalized_command("build_py")
        source = build_py.get_package_dir(".".join(package))
        return Path(self.build_lib, *package, name), Path(source, name)

    def _tf_outputs(self) -> Iterator[tuple[str, str]]:
        for ext in self._tf_extensions():
            stem, source_stem = self._tf_stems(ext)
            expected = [main_library(stem), *(stem / name for name in PACKAGE_FILES)]
            for path in generated_files(stem) or ([] if ext.optional else expected):
                yield str(path), str(source_stem.parent / path.relative_to(stem.parent))

    def _tf_without(self, method: Any) -> Any:
        """Call a method of the base class on the ordinary extensions alone."""
        everything = self.extensions
        self.extensions = [each for each in everything if not isinstance(each, TFExtension)]
        try:
            return method()
        finally:
            self.extensions = everything

    def get_ext_filename(self, fullname: str) -> str:
        if any(self.get_ext_fullname(each.name) == fullname for each in self._tf_extensions()):
            return str(main_library(Path(*fullname.split("."))))
        base: Any = super()
        return str(base.get_ext_filename(fullname))

    def copy_extensions_to_source(self) -> None:
        # The pipeline has put ours there, without writing into a library that may be loaded.
        self._tf_without(super().copy_extensions_to_source)

    def get_outputs(self) -> list[str]:
        return sorted({*self._tf_without(super().get_outputs), *dict(self._tf_outputs())})

    def get_output_mapping(self) -> dict[str, str]:
        ours = dict(self._tf_outputs()) if self.inplace else {}
        return {**self._tf_without(super().get_output_mapping), **ours}

    def get_source_files(self) -> list[str]:
        specs = (self._tf_spec(ext) for ext in self._tf_extensions())
        ours = [file for spec in specs for file in source_files(spec, Path.cwd())]
        return [*self._tf_without(super().get_source_files), *ours]
