from setuptools import setup

from tf_build_ext import TFExtension

setup(
    packages=["zero_out"],
    ext_modules=[TFExtension("zero_out._ops", ["csrc/zero_out.cc", "csrc/zero_out.cu"])],
    # Extras, not a dependency: pip would install tensorflow over a user's tensorflow-cpu.
    extras_require={name: [f"{name}>=2.15"] for name in ("tensorflow", "tensorflow-cpu")},
)
