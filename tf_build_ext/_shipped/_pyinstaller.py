"""The entry point through which PyInstaller finds the hooks of a project's generated packages."""

from __future__ import annotations

from importlib import metadata
from pathlib import Path

from .._shared._manifest import read_manifest


def hook_dirs() -> list[str]:
    """A project has one such entry point, so this answers for its other extensions too."""
    folder = Path(__file__).parent
    project = read_manifest(folder.name, str(folder))["distribution"]
    installed = (
        file for found in metadata.distributions(name=project) for file in found.files or ()
    )
    hooks = [Path(file.locate()) for file in installed if file.match("hook-*.py")]
    hooks += folder.parent.glob("*/hook-*.py")  # an editable install lists none of its files
    return sorted(
        {str(hook.parent) for hook in hooks if hook.with_name("_pyinstaller.py").exists()}
    )
