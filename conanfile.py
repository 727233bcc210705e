"""The Conan recipe. `conan create .` builds and packages this checkout."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.errors import ConanInvalidConfiguration
from conan.tools.apple import is_apple_os
from conan.tools.build import check_min_cppstd, stdcpp_library
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy, rmdir


class Softnorm(ConanFile):  # type: ignore[misc]
    name = "softnorm"
    description = "Attention, softmax variants and norms for the CPU"
    license = "MIT", "BSD-3-Clause"  # the library holds code from xsimd
    package_type = "static-library"
    settings: Any = "os", "arch", "compiler", "build_type"
    options: Any = {
        "backends": ["ANY"],
        "kernels": ["ANY"],
        "double": [True, False],
        "training": [True, False],
    }
    default_options = {"backends": "all", "kernels": "all", "double": True, "training": True}
    exports_sources = "CMakeLists.txt", "LICENSE*", "README.md", "cmake/*", "include/*"
    generators = "CMakeDeps"

    def set_version(self) -> None:
        header = Path(self.recipe_folder, "include/softnorm/version.h").read_text()
        self.version = ".".join(re.findall(r"^#define SOFTNORM_VERSION_\w+ (\d+)$", header, re.M))

    def requirements(self) -> None:
        self.requires("xsimd/[>=8.1 <15]", transitive_headers=True)

    def validate(self) -> None:
        check_min_cppstd(self, 17)
        if self.options.backends == "native":
            raise ConanInvalidConfiguration("a package serves other CPUs too, so name its backends")

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables.update(
            BUILD_TESTING=False,
            SOFTNORM_FETCH=False,
            SOFTNORM_BACKENDS=str(self.options.backends),
            SOFTNORM_KERNELS=str(self.options.kernels),
            SOFTNORM_DOUBLE=bool(self.options.double),
            SOFTNORM_TRAINING=bool(self.options.training),
        )
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()
        package = Path(self.package_folder)
        copy(self, "LICENSE*", self.source_folder, package / "licenses")
        for made_by_conan in ("lib/cmake", "lib/pkgconfig", "share"):
            rmdir(self, package / made_by_conan)

    def package_info(self) -> None:
        self.cpp_info.set_property("cmake_target_name", "softnorm::all")
        headers = self.cpp_info.components["softnorm"]
        headers.requires = ["xsimd::xsimd"]
        headers.libdirs = []
        if self.settings.os == "Windows" and self.settings.compiler == "gcc":
            # There GCC spills AVX registers with aligned moves to a stack that it does not align.
            # With LTO it is the link that assembles.
            unaligned_spills = ["-Wa,-muse-unaligned-vector-move"]
            headers.cxxflags = headers.exelinkflags = headers.sharedlinkflags = unaligned_spills
        dispatch = self.cpp_info.components["dispatch"]
        dispatch.libs = ["softnorm_dispatch"]
        dispatch.defines = ["SOFTNORM_DISPATCH"]
        if runtime := stdcpp_library(self):
            dispatch.system_libs = [runtime, "m"]
            drop_unused = ["-Wl,-dead_strip" if is_apple_os(self) else "-Wl,--gc-sections"]
            dispatch.exelinkflags = dispatch.sharedlinkflags = drop_unused
