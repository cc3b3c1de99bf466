"""The declaration that a setup.py writes."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import setuptools

from .._config.options import OPTIONS, PARSERS, parse_spec
from .._config.spec import FIELDS, CudaMode, Spec, language_of
from .._project.declaration import watch_folders_of
from .._util.errors import BuildError


class InvalidDeclaration(BuildError, SystemExit):
    """A BuildError that, uncaught, ends setup.py with its message and no traceback.

    A declaration runs before setup(), so none of setuptools' handlers is there to do that.
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.code = f"error: {self}"


class TFExtension(setuptools.Extension):
    """A library of TensorFlow ops, imported as the module `name`.

    A source is a path or a glob, or {"path": ..., "args": [...]} with arguments for it alone.
    It takes the keywords of `setuptools.Extension` and others, which help(TFExtension) lists.
    """

    # Type checkers cannot see the attributes that __init__ copies from the Spec.
    extra_nvcc_args: list[str]
    cuda: CudaMode
    cuda_sources: list[str]
    dual_sources: list[str]
    cuda_libraries: list[str]
    cuda_archs: list[str] | None
    rdc: bool
    pybind11: bool
    compat: bool
    stable_abi: bool
    output: str | None

    def __init__(
        self,
        name: str,
        sources: Iterable[str | os.PathLike[str] | Mapping[str, Any]] = (),
        **options: Any,
    ) -> None:
        options = {k: list(v) if isinstance(v, Iterator) else v for k, v in options.items()}
        sources = list(sources) if isinstance(sources, Iterator) else sources
        try:
            spec = parse_spec(name, sources, options)
        except BuildError as error:
            raise InvalidDeclaration(error.cause, error.remedy) from None
        by_suffix = (
            s.path for s in spec.sources if s.language == language_of(s.path) and not s.is_dual
        )
        super().__init__(name, list(dict.fromkeys(by_suffix)))
        self._declared = spec.sources  # setuptools' list has only their paths
        watch_folders_of(source.path for source in spec.sources)
        # The lists are copies, because a project's build_ext may change them.
        for option in PARSERS:
            value = getattr(spec, option)
            setattr(self, option, list(value) if isinstance(value, tuple) else value)
        self.cuda_archs = list(options["cuda_archs"]) if spec.cuda_archs else None


TFExtension.__doc__ = "\n    ".join(
    [TFExtension.__doc__ or "", *(f"{name}: {FIELDS[name].description}" for name in PARSERS)]
)


def spec_of(extension: TFExtension, name: str) -> Spec:
    """Validate the extension as it stands now."""

    def with_args(paths: Any, language: Callable[[str], str | None]) -> Any:
        if not isinstance(paths, list):
            return paths
        tables = (
            {"path": source.path, "args": source.args}
            for source in extension._declared
            if source.path in paths and source.language == language(source.path)
        )
        return [*paths, *tables] if any(source.args for source in extension._declared) else paths

    options = {option: getattr(extension, option) for option in OPTIONS}
    for option in ("cuda_sources", "dual_sources"):
        options[option] = with_args(options[option], lambda _: "cuda")
    return parse_spec(name, with_args(extension.sources, language_of), options)
