import tensorflow as tf

from . import _ops  # noqa: F401

tf.RegisterGradient("IsRight")(lambda op, dy: 2 * dy)
tf.RegisterGradient("HasWrongGradient")(lambda op, dy: dy)
