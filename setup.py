"""Compile every Cython module. A module names its own C sources in a `distutils` comment."""

import os

from Cython.Build import cythonize
from setuptools import Extension, setup

setup(
    ext_modules=cythonize(
        [Extension("*", ["pyumad/**/*.pyx"], extra_compile_args=["-O2", "-g0"])],
        build_dir="build/cython",
        compiler_directives={"language_level": 3, "auto_pickle": False},
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
