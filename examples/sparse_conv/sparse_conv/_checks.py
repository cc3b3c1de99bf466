"""A check of arguments that has to come before TensorFlow converts them."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf


def require_int32(**arguments: Any) -> None:
    """Refuse the numbers that TensorFlow would silently truncate or wrap to make them int32."""
    for name, value in arguments.items():
        if any(map(tf.is_tensor, tf.nest.flatten(value))):
            continue  # TensorFlow refuses a tensor of another dtype.
        array = np.asarray(value)
        with np.errstate(invalid="ignore"):
            changed = array[array.astype(np.int32) != array]
        if changed.size:
            message = f"{name} has {changed[0]}. Pass whole numbers that fit in int32."
            raise tf.errors.InvalidArgumentError(None, None, message)
