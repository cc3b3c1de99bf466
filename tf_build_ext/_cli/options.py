"""What several subcommands share."""

import argparse
from importlib import metadata

from .._build.session import Session
from .._shared._remedies import source_url
from .._util.errors import BuildError


def add_python(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the interpreter whose TensorFlow to use; it does not need this plugin",
    )


def require_one_tensorflow(session: Session) -> None:
    if len(session.settings.pythons) > 1:
        raise BuildError(
            "TF_BUILD_EXT_PYTHON names several interpreters, and one library fits one TensorFlow.",
            "Choose one with --python.",
        )


def add_source_options(parser: argparse.ArgumentParser) -> None:
    """Add the options whose `dest` is a keyword of TFExtension."""
    parser.add_argument("--compat", action="store_true", help="for sources of an older TensorFlow")
    parser.add_argument(
        "--cuda-arch", dest="cuda_archs", action="append", metavar="ARCH", help="such as 8.0+PTX"
    )
    parser.add_argument(
        "--cuda-library",
        dest="cuda_libraries",
        action="append",
        default=[],
        metavar="NAME",
        help="such as cufft",
    )


def plugin_url() -> str:
    """The plugin is not on PyPI, so a project has to name where it was installed from."""
    return next((source_url(found)[0] for found in metadata.distributions(name="tf-build-ext")), "")
