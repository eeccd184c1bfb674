"""A real file system that is small enough to fill: a tmpfs that only its own processes can see."""

import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]


def available():
    return (
        bool(shutil.which("unshare"))
        and not subprocess.run([*UNSHARE, "true"], capture_output=True).returncode
    )


class SmallDisk:
    def __init__(self, folder, holder):
        enter = ("nsenter", f"--target={holder}", "--user", "--mount", "--preserve-credentials")
        self.command = (*enter, sys.executable, "-m", "foldwise")
        """Runs Foldwise with this disk at `folder`."""
        self.files = Path(f"/proc/{holder}/root{folder}")
        """The same folder, as this process can reach it."""

    def fill(self):
        """Takes every free byte, as another program might."""
        with suppress(OSError), (self.files / "filler").open("ab", buffering=0) as file:
            while file.write(bytes(1 << 20)):
                pass

    def empty(self):
        (self.files / "filler").unlink()


@contextmanager
def small_disk(folder, mebibytes):
    folder.mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o size={mebibytes}m tmpfs "$0" && echo mounted && exec cat'
    command = [*UNSHARE, "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield SmallDisk(folder, holder.pid)
