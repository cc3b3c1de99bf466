from setuptools import setup

from tf_build_ext import TFExtension

setup(
    packages=["zero_out"],
    ext_modules=[TFExtension("zero_out._ops", ["csrc/zero_out.cc", "csrc/zero_out.cu"])],
)
