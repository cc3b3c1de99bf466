import os

from setuptools import setup

from tf_build_ext import TFExtension

setup(
    name="fft",
    version="1.0",
    packages=["fft"],
    ext_modules=[
        TFExtension(
            "fft._ops",
            ["dc.cc", "dc.cu.cc"],
            cuda_libraries=["cufft"],
            cuda_archs=["8.0", "9.0+PTX"],
            define_macros=[("WITH_HELPER", os.environ.get("WITH_HELPER", "0"))],
        )
    ],
)
