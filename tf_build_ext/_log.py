"""What a build says. Whichever front is running decides where it is printed."""

from __future__ import annotations

import logging

logger = logging.getLogger("tf_build_ext")


def info(message: str) -> None:
    """Report a decision or a result."""
    logger.info("tf-build-ext: %s", message)


def notice(message: str) -> None:
    """Report something that the user may not expect. It shows in quiet builds too."""
    logger.warning("tf-build-ext: %s", message)
