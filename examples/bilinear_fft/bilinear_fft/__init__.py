"""Compact bilinear pooling and batched FFTs. The Keras layer is in bilinear_fft.layers."""

import sys

from . import _ops  # noqa: F401
from ._fft import sequential_batch_fft, sequential_batch_ifft
from ._pooling import compact_bilinear_pooling_layer

# _ops has imported TensorFlow if it is installed. An uninstall can leave an empty package.
if hasattr(sys.modules.get("tensorflow"), "RegisterGradient"):
    from . import _tensorflow  # noqa: F401

__all__ = ["compact_bilinear_pooling_layer", "sequential_batch_fft", "sequential_batch_ifft"]
