"""Compile every Cython module. A module names its own C sources in a `distutils` comment."""

import os

from Cython.Build import cythonize
from setuptools import Extension, setup

FLAGS = ["-O2", "-g0"]

modules = cythonize(
    [Extension("*", ["pyumad/**/*.pyx"], extra_compile_args=FLAGS)],
    build_dir="build/cython",
    compiler_directives={"language_level": 3, "auto_pickle": False},
)
# A plain shared library, for LD_PRELOAD. As an extension it is built and shipped with the rest.
preload = Extension(
    "pyumad.sim._serve._preload",
    [f"pyumad/sim/_serve/{name}.c" for name in ("preload", "client")],
    depends=[f"pyumad/sim/_serve/{name}" for name in ("client.h", "packet.h", "packet.c")],
    libraries=["dl", "pthread"],
    extra_compile_args=[*FLAGS, "-fvisibility=hidden"],
)

setup(
    ext_modules=[*modules, preload],
    options={"build_ext": {"parallel": os.cpu_count()}},
)
