"""Write the files whose text a project's pyproject.toml has."""

from collections.abc import Mapping
from pathlib import Path

from .._util import log
from .._util.files import MARKER, is_generated, write_files


def write_generated_files(texts: Mapping[str, str]) -> None:
    """Paths start at the current folder. A file that no build wrote is the user's, and stays."""
    files = {}
    for name, text in texts.items():
        path, comment = Path(name), "#" if name.endswith(".py") else "//"
        if not path.exists() or is_generated(path):
            files[path] = f"{comment} {MARKER}, from pyproject.toml\n{text}".encode()
        elif path.read_bytes() != text.encode():
            log.info(f"keeping {name}, which differs from its text in generated-files")
    write_files(files)
