"""Building the package, and installing it outside the checkout."""

import subprocess
import sys
import sysconfig
import venv

from support.commands import REPO, run_command


def install_package(directory, source):
    """A new environment that borrows this one's libraries, but not its lesionflow."""
    venv.create(directory)
    [packages] = directory.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    pip = ["-m", "pip", "install", *options, source]
    subprocess.run([directory / "bin/python", *pip], check=True, capture_output=True)
    return packages / "lesionflow"


def build_wheel(directory):
    process = run_command(
        "-m", "build", "--no-isolation", "-o", directory, REPO, program=sys.executable
    )
    assert process.returncode == 0, process.output
    return next(directory.glob("*.whl"))
