"""JAX finds a copy of this among its plugins. It would look for a GPU's files under /dev."""

from jax._src import hardware_utils


def initialize():
    hardware_utils.has_visible_nvidia_gpu = lambda: True
