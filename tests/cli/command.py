"""Runs `foldwise evaluate` as a user does."""

import os
import subprocess
import sys

# It takes minutes, so it is still running whenever a test interrupts it.
ENDLESS = ("--model", "mlp", "--repeats", "2000")
CHURN = "age,plan,Churn\n" + "".join(
    f"{20 + at},{('basic', 'plus')[at % 2]},{'Yes' if at + at % 3 * 8 > 45 else 'No'}\n" for at in range(60)
)


def start(folder, *arguments, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, **variables):
    unwanted = ("FOLDWISE_", "FORCE_COLOR", "TTY_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    return subprocess.Popen(
        [sys.executable, "-m", "foldwise", "evaluate", *arguments],
        cwd=folder,
        env=inherited | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "COLUMNS": "80"} | variables,
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        start_new_session=True,
    )


def finish(process, given=None):
    with process:
        try:
            stdout, stderr = process.communicate(given, timeout=300)
        finally:
            process.kill()
    assert "Traceback" not in (stderr or ""), stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
