"""Command lines for Microsoft's compiler and linker."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from .._config.settings import Settings
from .._config.spec import Source
from .._model import LibraryPlan, Target
from .._util.step import Step
from .common import given_flags, link_step, source_step
from .preprocessor import machine_folders, macro_flags, system_include_dirs

_COMMON = ("/nologo", "/MD", "/Brepro")
# TensorFlow's headers need these, and the op header's generic lambdas need /Zc:lambda.
_CXX = ("/EHsc", "/Zc:preprocessor", "/Zc:__cplusplus", "/Zc:lambda", "/bigobj")
_MACROS = (
    *("-D_USE_MATH_DEFINES", "-DNOGDI", "-DNOMINMAX"),
    # From Visual Studio 17.10, std::mutex otherwise crashes in a process that has already loaded
    # an older msvcp140.dll, such as one that another package bundles.
    "-D_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR",
)


def compile_steps(
    sources: Sequence[Source], target: Target, settings: Settings, folder: Path
) -> Iterator[Step]:
    for source in sources:
        operand = f"/Tp{source.path}" if source.language == "c++" else f"/Tc{source.path}"
        parts = ((*target.host.cxx, "/c"), _flags(source, target, settings, folder), [operand])
        yield source_step(source, parts, target, settings.root, folder)


def _flags(source: Source, target: Target, settings: Settings, folder: Path) -> tuple[str, ...]:
    is_cxx = source.language == "c++"
    assert target.host.msvc is not None
    system = [*system_include_dirs(target), *target.host.msvc.include_dirs]
    return (
        *_COMMON,
        *([f"/std:{target.tensorflow.standard}", *_CXX] if is_cxx else []),
        *(["/Od", "/Z7"] if settings.debug else ["/O2"]),
        *("/utf-8", "/W3", "/external:W0"),
        *_MACROS,
        *macro_flags(target, settings),
        *(f"/I{path}" for path in target.spec.include_dirs),
        *(word for path in system for word in ("/external:I", str(path))),
        *(f"/d1trimfile:{path}\\" for path in machine_folders(target, settings, folder)),
        *given_flags(source, target, settings),
    )


def marker_command(target: Target, settings: Settings) -> tuple[str, ...]:
    return (*target.host.cxx, "/c", *_COMMON)


def plan_link(
    objects: Sequence[Step], target: Target, settings: Settings, folder: Path
) -> LibraryPlan:
    spec, msvc, library = target.spec, target.host.msvc, target.tensorflow.framework
    assert msvc is not None
    folders = [*spec.library_dirs, *target.system_library_dirs, *msvc.library_dirs]
    command = (
        msvc.link,
        *("/nologo", "/DLL", "/MANIFEST:NO", "/INCREMENTAL:NO", "/Brepro"),
        *(["/DEBUG"] if settings.debug else []),
        *settings.ldflags,
        *(str(step.output) for step in objects),
        *(f"/LIBPATH:{path}" for path in folders),
        *(f"/WHOLEARCHIVE:{e.path}" if e.whole else e.argument for e in target.link_inputs),
        *(f"/EXPORT:{symbol}" for symbol in spec.export_symbols),
        str(library),
    )
    link = link_step(command, objects, [library], target, folder)
    return LibraryPlan(target, tuple(objects), link)


def driver_link_flags(target: Target, settings: Settings) -> list[str]:
    """A build calls the linker itself. These are for a link through cl."""
    return ["/LD", str(target.tensorflow.framework)]
