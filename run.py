"""Set up .venv if need be, then run `nenomimo` or the tests in it. Needs only Python.

python run.py demo         (or any other arguments of `nenomimo`)
python run.py test         (followed by any arguments of pytest)
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
INTERPRETER = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PYTHON = VENV / INTERPRETER


def set_up(extra: str) -> None:
    """Install this checkout with an extra, unless that is done and up to date."""
    stamp, wanted = VENV / f"{extra}.installed", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {VENV}. This takes a minute or two, once.", flush=True)
    with tempfile.TemporaryDirectory() as folder:  # uv finds the Python of .python-version
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        run = [Path(folder, INTERPRETER), "-m"]
        steps = [["pip", "install", "-q", "uv"]]
        if not PYTHON.exists():
            steps.append(["uv", "venv", "-q", "--seed", VENV])
        steps.append(["uv", "pip", "install", "-q", "--python", PYTHON, "-e", f".[{extra}]"])
        if any(subprocess.call([*run, *step], cwd=ROOT) for step in steps):
            sys.exit(f"The installation failed: see above. If {VENV} is old, delete it.")
    stamp.write_bytes(wanted)


if __name__ == "__main__":
    if sys.argv[1:2] == ["test"]:
        set_up("test")
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", *sys.argv[2:]], cwd=ROOT))
    set_up("qt")
    sys.exit(subprocess.call([PYTHON, "-m", "nenomimo", *sys.argv[1:]]))
