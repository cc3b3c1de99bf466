from glob import glob

from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup

from tf_build_ext import TFExtension

ops = TFExtension("sparse_conv._ops", sorted(glob("csrc/*.cc") + glob("csrc/*.cu")))
voxelize = Pybind11Extension(
    "sparse_conv._voxelize", ["csrc/python/voxelize.cc"], depends=glob("csrc/*.h"), cxx_std=17
)
setup(
    packages=["sparse_conv"],
    ext_modules=[ops, voxelize],
    # Extras, not a dependency: pip would install tensorflow over a user's tensorflow-cpu.
    extras_require={name: [f"{name}>=2.15"] for name in ("tensorflow", "tensorflow-cpu")},
)
