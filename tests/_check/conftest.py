import pytest

from support.projects import PROJECTS, Project


@pytest.fixture(scope="session")
def checked(once):
    """tests/projects/checked, built in place."""
    return Project(
        once("checked", lambda folder: Project.copy(PROJECTS / "checked", folder).build())
    )
