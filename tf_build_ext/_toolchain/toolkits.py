"""Find CUDA toolkits and the libraries in them."""

import difflib
import glob
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._config.settings import Settings
from .._model import CudaLibrary, Interpreter, Toolkit
from .._shared._cuda_libraries import cuda_majors
from .._shared._file_state import state_of
from .._shared._nvidia_packages import WHEELS, wheel_for
from .._util.errors import BuildError, suggest
from .._util.files import digest, locate
from .._util.process import capture
from .host import named_program
from .interpreter import install_command_for

USUAL_FOLDERS = ("/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda")
LIBRARIES = ("cuda", *WHEELS)


class UnusableToolkit(BuildError):
    """Why this build cannot use a toolkit. The search goes on to the next."""


def places(settings: Settings, interpreter: Interpreter) -> Iterator[tuple[str, list[Path]]]:
    """Yield each place to look, in order of preference, with the nvcc programs that it has."""
    if settings.nvcc is not None:
        # No other toolkit is tried once the user has named one.
        variable, program = settings.nvcc
        # Only CUDACXX is an error. CUDA_HOME and CUDA_PATH are often set on machines that have
        # CUDA's libraries and no nvcc.
        if variable == "CUDACXX":
            named_program(variable, program, settings)
        yield f"{variable} ({program})", _programs([shutil.which(program, path=settings.path)])
        return
    yield "CUDACXX, CUDA_HOME and CUDA_PATH (unset)", []
    wheels = (nvcc for f in _wheel_folders(interpreter) for nvcc in sorted(f.glob("*/bin/nvcc")))
    yield "NVIDIA's wheels", _programs(wheels)
    prefixes = dict.fromkeys([Path(interpreter.prefix), *settings.activated_prefixes])
    yield (
        f"conda ({', '.join(map(str, prefixes))})",
        _programs(prefix / "bin/nvcc" for prefix in prefixes),
    )
    yield "PATH", _programs(shutil.which("nvcc", path=f) for f in settings.path.split(os.pathsep))
    for pattern in USUAL_FOLDERS:
        yield pattern, _programs(sorted(glob.glob(f"{pattern}/bin/nvcc"), key=_numbers)[::-1])


def describe_toolkit(nvcc: Path, host_compiler: Path, settings: Settings) -> Toolkit:
    """Ask nvcc where its toolkit is: the program may be a wrapper far from it."""
    # nvcc reads its profile from beside the name that it was called by.
    program = nvcc if nvcc.with_name("nvcc.profile").is_file() else nvcc.resolve()
    program = program if program.name == "nvcc" else nvcc
    # The compiler's folder goes on PATH, because nvcc would pass its full path to a shell unquoted.
    environ = {**settings.environ, "PATH": f"{host_compiler.parent}{os.pathsep}{settings.path}"}
    dry_run = ["--dryrun", "-ccbin", host_compiler.name, "-E", "-x", "cu", os.devnull]
    outputs = []
    for arguments in (["--version"], ["--list-gpu-code"], dry_run):
        result = capture([program, *arguments], environ)
        if not result.ok:
            raise UnusableToolkit(f"does not work: {result.describe()}")
        outputs.append(result.output)
    version = re.search(r", V(\d+\.\d+\.\d+)", outputs[0])
    profile = dict(re.findall(r"^#\$ (\w+)=(.*)$", outputs[2], re.MULTILINE))
    if version is None or "_HERE_" not in profile:
        raise UnusableToolkit("is not NVIDIA's nvcc")

    root = Path(profile["_HERE_"]).parent
    includes = [*re.findall(r'"-I(.*?)"', profile.get("INCLUDES", "")), "/usr/include"]
    include = next(
        (Path(f).resolve() for f in includes if Path(f, "cuda_runtime.h").is_file()), None
    )
    if include is None:
        raise UnusableToolkit("has no cuda_runtime.h: install the CUDA runtime's development files")
    multiarch = f"lib/{sysconfig.get_config_var('MULTIARCH')}"
    libraries = [include.parent / name for name in ("lib64", multiarch, "lib")]
    return Toolkit(
        nvcc=program,
        root=root,
        version=_numbers(version[1]),
        # An -isystem/usr/include would break the compiler's own #include_next.
        include_dirs=_folders([include, include / "cccl"])
        if str(include) != "/usr/include"
        else (),
        library_dirs=_folders(libraries),
        capabilities=tuple(sorted(set(map(int, re.findall(r"sm_(\d+)", outputs[1]))))),
        fingerprint=digest(
            version[1], state_of(program).signature, state_of(root / "bin/nvcc").signature
        ),
    )


def find_library(name: str, toolkit: Toolkit, interpreter: Interpreter) -> CudaLibrary:
    """Find a library in the toolkit, or else in NVIDIA's wheels for its major version."""
    for folder in toolkit.library_dirs:
        # A toolkit has the driver's libraries only as stubs.
        if path := _library_in(folder, name) or _library_in(folder / "stubs", name):
            return CudaLibrary(path, None)
    for wheels in _wheel_folders(interpreter):
        for folder in sorted(wheels.glob("*/lib")):
            path = _library_in(folder, name)
            if path and toolkit.version[0] in cuda_majors(str(folder)):
                return CudaLibrary(path, folder.with_name("include"))
    if name not in LIBRARIES and (meant := difflib.get_close_matches(name, LIBRARIES, 1, 0.75)):
        raise BuildError(f"CUDA has no library {name!r}.", suggest(name, meant))
    raise UnusableToolkit(f"has no lib{name}", _library_remedy(name, toolkit, interpreter))


def _library_remedy(name: str, toolkit: Toolkit, interpreter: Interpreter) -> str:
    if wheel := wheel_for(name, toolkit.version):
        return f"Install lib{name}: {install_command_for(interpreter, wheel)}"
    return f"Add lib{name} to that toolkit with its installer, or set CUDA_HOME to one that has it."


def has_only_ptxas(interpreter: Interpreter) -> bool:
    """Tell whether nvidia-cuda-nvcc-cu12 is installed, which has no nvcc despite its name."""
    return any((folder / "cuda_nvcc/bin/ptxas").is_file() for folder in _wheel_folders(interpreter))


def find_archive(name: str, toolkit: Toolkit) -> Path:
    if path := locate(name, toolkit.library_dirs):
        return Path(path)
    raise UnusableToolkit(f"has no {name}: install the CUDA runtime's static libraries")


def _library_in(folder: Path, name: str) -> Path | None:
    # NVIDIA's wheels have versioned files only.
    versioned = sorted(folder.glob(f"lib{glob.escape(name)}.so.*"))
    candidates = [folder / f"lib{name}.so", *versioned, folder / f"lib{name}.a"]
    return next((path for path in candidates if path.is_file()), None)


def _wheel_folders(interpreter: Interpreter) -> tuple[Path, ...]:
    """NVIDIA's wheels may be in TensorFlow's environment or in the build's."""
    return _folders(
        Path(entry, "nvidia") for entry in (*interpreter.search_path, *sys.path) if entry
    )


def _folders(paths: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(path.resolve() for path in paths if path.is_dir()))


def _programs(paths: Iterable[str | Path | None]) -> list[Path]:
    return [Path(path).absolute() for path in paths if path and os.access(path, os.X_OK)]


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))
