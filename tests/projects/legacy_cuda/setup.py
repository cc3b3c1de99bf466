from setuptools import setup

from tf_build_ext import TFExtension

setup(
    name="legacy-cuda",
    version="1.0",
    packages=["legacy_cuda"],
    ext_modules=[
        TFExtension(
            "legacy_cuda._ops",
            ["squares.cu.cc"],
            compat=True,
            cuda="required",
            cuda_archs=["8.0"],
        )
    ],
)
