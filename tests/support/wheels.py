"""What is inside a wheel."""

import email
import zipfile

from packaging.requirements import Requirement


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def requirements_in(metadata):
    return set(map(Requirement, email.message_from_bytes(metadata).get_all("Requires-Dist", [])))


def requirements(wheel):
    (metadata,) = (text for name, text in contents(wheel).items() if name.endswith("/METADATA"))
    return requirements_in(metadata)
