"""The selective scan of Mamba. A Keras 3 layer is in `selective_scan.layers`."""

from ._ops import selective_scan

__all__ = ["selective_scan"]
