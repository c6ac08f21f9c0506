"""Find the packages and build the extensions.

Every `.pyx` is an extension, and names its C files in `# distutils: sources = ...`. A C file whose
name ends in `_simd.c` is compiled once per instruction set, with `TF_VARIANT` set to that set's
name; the variant is chosen at run time.
"""

import copy
import runpy
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

PACKAGE_DIRS = {"treeframe": "codegen/treeframe", "fact_filter.firmware": "firmware"}
ROOTS = ["fact_data", "codegen/treeframe", "stream_sim", "fact_filter"]
INCLUDE_DIRS = ["firmware", "codegen/treeframe/include"]
# No contraction: an event must get the same bits on every CPU.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-Wall", "-Wextra"]
VARIANT_FLAGS = runpy.run_path("codegen/treeframe/cpu.py")["VARIANT_FLAGS"]


class BuildVariants(build_ext):
    """Compile each `_simd.c` source for every instruction set of this architecture."""

    def build_extension(self, ext: Extension) -> None:
        simd = [source for source in ext.sources if str(source).endswith("_simd.c")]
        ext = copy.copy(ext)
        ext.sources = [source for source in ext.sources if source not in simd]
        ext.depends = [*ext.depends, *simd]
        ext.extra_objects = [
            compiled
            for variant, flags in VARIANT_FLAGS.items()
            for compiled in self.compiler.compile(
                simd,
                output_dir=f"{self.build_temp}/{variant}",
                macros=[("TF_VARIANT", variant)],
                include_dirs=ext.include_dirs,
                extra_postargs=[*ext.extra_compile_args, *flags],
            )
        ]
        super().build_extension(ext)


def extension(source: Path) -> Extension:
    include_dirs = [str(source.parent), *INCLUDE_DIRS]
    return Extension(
        ".".join(source.with_suffix("").parts).removeprefix("codegen."),
        [str(source)],
        include_dirs=[*include_dirs, numpy.get_include()],
        depends=[str(header) for folder in include_dirs for header in Path(folder).glob("*.h")],
        extra_compile_args=FLAGS,
    )


setup(
    packages=[
        *find_packages(include=["fact_data*", "stream_sim*", "fact_filter*"]),
        *find_packages("codegen"),
        "fact_filter.firmware",
    ],
    package_dir=PACKAGE_DIRS,
    include_package_data=True,
    ext_modules=cythonize(
        [extension(source) for root in ROOTS for source in sorted(Path(root).rglob("*.pyx"))],
        build_dir="build/cython",
        include_path=[".", "codegen"],
        compiler_directives={"language_level": 3},
    ),
    cmdclass={"build_ext": BuildVariants},
)
