"""Imported first by every script: restarts it in a Python that has srekit's dependencies, and has that start quickly.

In a tree that `srekit init` laid out, that is the Python which ran that command. In a checkout it is the running Python
if srekit is installed there, and otherwise the tree's `.venv`, built on first use.
"""

import atexit
import fcntl
import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
ORIGIN = ROOT / ".origin"  # from `srekit init`: a Python, and the record of the version of srekit installed there


def restart(python: Path) -> None:
    os.execv(python, [str(python), *sys.argv])


def use_origin() -> None:
    python, record = map(Path, os.fsdecode(ORIGIN.read_bytes()).splitlines())
    if not (python.exists() and record.exists()):
        sys.exit(
            f"error: {ROOT} was laid out by a srekit that has since been removed or changed for another version "
            f"({record.parent}); install that again, or run `srekit init` on a new folder and move your work there"
        )
    running = Path(sys.executable)
    if not (running.parent.samefile(python.parent) and running.samefile(python)):
        restart(python)


def is_installed() -> bool:
    return any(any(Path(folder).glob("srekit-*.dist-info")) for folder in sys.path)  # importlib.metadata is slow


def build(extras: str) -> None:
    import subprocess

    print(f"Installing srekit{extras} in {VENV}", file=sys.stderr)
    create = [sys.executable, "-m", "venv", str(VENV)]
    fill = [str(VENV / "bin/python3"), "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}{extras}"]
    for command in [fill] if Path(sys.prefix) == VENV else [create, fill]:
        if subprocess.call(command, stdout=sys.stderr):
            sys.exit(f"error: set-up failed in `{' '.join(command)}`; mend the cause above and run again")
    subprocess.call([fill[0], "-m", "compileall", "-q", str(ROOT / "steps/srekit")])  # as pip does for a wheel
    subprocess.call([fill[0], "-c", "import srekit.kernels"])  # which compiles them


def install(extras: str = "") -> None:
    """Build `.venv` and install srekit there, unless that was done here from the present pyproject.toml."""
    receipt = VENV / f"installed{extras}"
    wanted = f"# {ROOT}\n{(ROOT / 'pyproject.toml').read_text(encoding='utf-8')}"

    def is_current() -> bool:
        return receipt.exists() and receipt.read_text(encoding="utf-8") == wanted

    if is_current():
        return
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("error: srekit needs Python 3.11 or later; put one first on PATH as python3")
    try:
        VENV.mkdir(exist_ok=True)
        lock = (VENV / "install.lock").open("a")  # NFS locks only a file that is open for writing
    except OSError as error:
        sys.exit(
            f"error: {VENV} is missing or out of date, and cannot be written ({error.strerror}); have its owner run "
            f"any script there, or `pip install {ROOT}` in an environment of your own and activate that"
        )
    with lock:
        with suppress(OSError):  # Lustre and NFS may be mounted without locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_current():  # another script may have built it meanwhile
            build(extras)
            receipt.write_text(wanted, encoding="utf-8")


def add_extra(name: str) -> None:
    """What only some runs need. Any environment but `.venv` is its owner's to change."""
    if Path(sys.prefix) == VENV:
        install(f"[{name}]")


def start_quickly() -> None:
    """Most scripts end within a second, and these defaults of Python and the libraries would take a third of it."""
    gc.set_threshold(20_000)  # imports and long lists make many objects, and no garbage
    atexit.register(gc.freeze)  # nor need any be collected at the end
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # idle threads spin for 2¹⁸ cycles, in place of 2²⁸
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package's record


start_quickly()
if __name__ == "__main__":  # `use_venv.py EXTRA` puts an extra of pyproject.toml in .venv
    install(f"[{sys.argv[1]}]")
elif ORIGIN.exists():
    use_origin()
elif Path(sys.prefix) == VENV:
    install()
elif not is_installed():
    install()
    restart(VENV / "bin/python3")
sys.path[:0] = [str(ROOT / "steps"), str(ROOT / "local")]  # a checkout runs its own code, whichever copy is installed
