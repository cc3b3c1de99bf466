"""The Python modules of a generated package: those of `_shipped` and `_shared` that it needs."""

from .._model import PACKAGE
from .._util.files import MARKER

_ALWAYS = (
    *("_loader", "_absl", "_manifest", "_remedies", "_wrappers", "_defaults", "_pyinstaller"),
    *("_functions", "_imports", "_keras"),
)
_FOR_CUDA = ("_cuda", "_cuda_libraries", "_gpus", "_nvidia_packages")
_FOR_OP_HEADER = (
    *(
        "_portable",
        "_arguments",
        "_description",
        "_gradients",
        "_signatures",
        "_vectorized",
        "_xla",
    ),
    *("_frameworks", "_op", "_node", "_attrs", "_c_interface"),
    *("_jax", "_jax_shapes", "_jax_sharding", "_torch", "_torch_func", "_torch_kernel"),
)
_IN_PLACE = ("_rebuild", "_changes", "_file_state")

_LOADER_IMPORT = b"from ._loader import"
_REBUILD_FIRST = b"""\
from ._rebuild import rebuild_package as _rebuild_package

_rebuild_package(__name__, __file__)

"""


def loader_code(
    name: str,
    *,
    cuda: bool = False,
    op_header: bool = False,
    in_place: bool = False,
    is_reloadable: bool = False,
) -> dict[str, bytes]:
    """Return the files of the package `name`, by their names."""
    modules = _ALWAYS + _FOR_CUDA * cuda + _FOR_OP_HEADER * op_header + _IN_PLACE * in_place
    start = _read("package_init")
    if in_place:
        start = start.replace(_LOADER_IMPORT, _REBUILD_FIRST + _LOADER_IMPORT)
    if is_reloadable:
        start = start.replace(_LOADER_IMPORT, b"from tf_build_ext._reloading import")
    return {
        f"hook-{name}.py": _read("pyinstaller_hook"),
        **{f"{module}.py": _read(module) for module in modules},
        "__init__.py": start,
    }


def _read(module: str) -> bytes:
    paths = (PACKAGE / folder / f"{module}.py" for folder in ("_shipped", "_shared"))
    path = next(path for path in paths if path.exists())
    # Both folders become one.
    code = path.read_bytes().replace(b"from .._shared.", b"from .").replace(b".._shared ", b". ")
    return f"# {MARKER}\n# mypy: ignore-errors\n".encode() + code
