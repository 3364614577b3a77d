"""Builds the extension against the libweir-transport that pkg-config finds."""

import os
import shlex
import subprocess
from glob import glob

from setuptools import Extension, setup


def pkg_config(option: str) -> list[str]:
    command = [os.environ.get("PKG_CONFIG", "pkg-config"), option, "weir-transport"]
    try:
        return shlex.split(subprocess.check_output(command, text=True))
    except FileNotFoundError:
        raise SystemExit(f"weir: install {command[0]}, which finds libweir-transport") from None
    except subprocess.CalledProcessError:
        raise SystemExit(
            "weir: libweir-transport is not installed. Run `./run install` in weir's source, or "
            "add the folder of weir-transport.pc to PKG_CONFIG_PATH."
        ) from None


setup(
    ext_modules=[
        Extension(
            "weir._weir",
            sorted(glob("extension/*.c")),
            extra_compile_args=["-std=gnu11", "-fvisibility=hidden", *pkg_config("--cflags")],
            extra_link_args=pkg_config("--libs"),
            # A library outside the system's folders then loads without LD_LIBRARY_PATH.
            runtime_library_dirs=[
                os.path.abspath(flag[2:]) for flag in pkg_config("--libs-only-L")
            ],
        )
    ],
    # What an earlier build has left may be linked to another copy of the library.
    options={"build_ext": {"force": True}},
)
