"""Makes .venv and installs what is missing. `start`, `start.cmd` and `test` all begin here.

It needs only the standard library, and runs on an old Python for long enough to find a new one.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))"
INSTALLERS = {
    "apt-get": ["install", "-y", "-qq", "--no-install-recommends"],
    "dnf": ["install", "-y"],
    "pacman": ["-S", "--noconfirm"],
    "apk": ["add"],
}


def say(text):
    print(text, file=sys.stderr, flush=True)


def works(*command, quiet=True):
    # Standard output is left to the program that runs next, and so is standard input.
    out = subprocess.DEVNULL if quiet else sys.stderr
    try:
        return subprocess.call(command, stdin=subprocess.DEVNULL, stdout=out, stderr=out) == 0
    except OSError:
        return False


def install_system_packages(packages):
    """Only as root, or where sudo asks for no password. Otherwise it says what to run."""
    names = " ".join(packages)
    tool = next(filter(shutil.which, INSTALLERS), None)
    if tool is None:
        say(f"Please install {names} with this system's package manager.")
        return False
    command = [tool, *INSTALLERS[tool], *packages]
    prefix = [] if os.geteuid() == 0 else ["sudo", "-n"]
    prefix += ["env", "DEBIAN_FRONTEND=noninteractive"]
    if works(*prefix, "true"):
        say(f"Installing {names} with {tool}.")
        if tool == "apt-get":
            works(*prefix, tool, "update", "-qq", quiet=False)
        if works(*prefix, *command, quiet=False):
            return True
    say(f"Could not install {names}. Please run: sudo {' '.join(command)}")
    return False


def find_python():
    for name in [sys.executable, *(f"python3.{minor}" for minor in range(20, 10, -1))]:
        if works(name, "-c", IS_NEW_ENOUGH):
            return name
    sys.exit("Python 3.11 or newer is needed: https://www.python.org/downloads/")


def make_environment():
    if works(PYTHON, "-c", IS_NEW_ENOUGH + " or __import__('pip') is None"):
        return
    python = find_python()
    say("Making the Python environment in .venv.")
    venv = [python, "-m", "venv", "--clear", str(VENV)]
    if works(python, "-c", "import ensurepip") and works(*venv, quiet=False):
        return
    # Debian keeps ensurepip in a package of its own. Any pip can stand in for it.
    if works(*venv, "--without-pip") and works(
        python, "-m", "pip", "--python", PYTHON, "install", "pip"
    ):
        return
    minor = int(subprocess.check_output([python, "-c", "import sys; print(sys.version_info[1])"]))
    if not (install_system_packages([f"python3.{minor}-venv"]) and works(*venv, quiet=False)):
        sys.exit("The Python environment could not be made.")


def install_project(dev):
    stamp = VENV / "installed"
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    wanted = f"{digest} dev" if dev else digest
    if stamp.exists() and stamp.read_text().startswith(wanted):
        return
    say("Installing the Python packages. The first time takes a minute or two.")
    target = f"{ROOT}[dev]" if dev else str(ROOT)
    pip = [PYTHON, "-m", "pip", "--disable-pip-version-check"]
    if not works(*pip, "install", "--quiet", "--editable", target, quiet=False):
        sys.exit("pip failed. If PyPI is slow or blocked here, set PIP_INDEX_URL to a mirror.")
    stamp.write_text(wanted)


def is_installed(package):
    status = subprocess.getoutput(f"dpkg-query -W -f '${{Status}}' {package}")
    return status.endswith("ok installed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", nargs="+", metavar="DEBIAN_PACKAGE", help="prepare for tests")
    packages = parser.parse_args().tests
    make_environment()
    install_project(dev=bool(packages))
    if packages:
        if not shutil.which("dpkg-query"):
            say(f"The tests need this system's equivalents of: {' '.join(packages)}")
            return
        missing = [package for package in packages if not is_installed(package)]
        sys.exit(bool(missing) and not install_system_packages(missing))
    if sys.platform == "linux" and not shutil.which("bwrap"):
        say("For full Python without Docker, the agent needs bubblewrap, which is not installed.")
        # Other systems have other names for the font that charts with Chinese labels need.
        font = ["fonts-wqy-microhei"] if shutil.which("apt-get") else []
        install_system_packages(["bubblewrap", *font])
    if not (ROOT / ".env").exists():
        # It will hold keys, so only its owner may read it.
        (ROOT / ".env").touch(0o600)
        shutil.copyfile(ROOT / ".env.example", ROOT / ".env")
        say("Made .env from .env.example. Your settings go there.")


if __name__ == "__main__":
    main()
