from setuptools import setup

from tf_build_ext import TFExtension

setup(
    name="stable",
    packages=["stable"],
    ext_modules=[TFExtension("stable._ops", ["twice.cc"], stable_abi=True)],
    install_requires=["tensorflow"],
)
