"""Generates clients from the committed OpenAPI document, and runs each against a live service.

It needs Node.js with npm, and Java. The generators and what they make live in a temporary folder.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.server import Server

ROOT = Path(__file__).parent.parent
DOCUMENT = ROOT / "openapi" / "openapi.json"
JOURNEYS = ROOT / "tests" / "clients"
PYTHON_TOOLS = ("openapi-python-client==0.29.1", "openapi-generator-cli==7.26.0")
NODE_TOOLS = ("openapi-typescript@7.13.0", "openapi-fetch@0.17.0", "typescript@5.9.3", "@types/node@20.19.0")
KEY = "a-key-for-generated-clients"


class Tools:
    """Runs commands in the folder, with its generators first on the path."""

    def __init__(self, folder: Path, url: str) -> None:
        path = [str(folder / "venv/bin"), str(folder / "node_modules/.bin"), os.environ["PATH"]]
        self.folder = folder
        self.environment = os.environ | {
            "PATH": os.pathsep.join(path),
            "FOLDWISE_URL": url,
            "FOLDWISE_API_KEY": KEY,
        }

    def run(self, *command: str | Path) -> None:
        subprocess.run(command, cwd=self.folder, env=self.environment, check=True)


def install(tools: Tools) -> None:
    tools.run(sys.executable, "-m", "venv", "venv")
    tools.run("pip", "install", "-q", "--disable-pip-version-check", *PYTHON_TOOLS)
    (tools.folder / "package.json").write_text('{"private": true, "type": "module"}')
    tools.run(
        "npm", "install", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", *NODE_TOOLS
    )


def check_python(tools: Tools) -> None:
    options = ("--meta", "none", "--output-path", "foldwise_client", "--fail-on-warning")
    tools.run("openapi-python-client", "generate", "--path", DOCUMENT, *options)
    tools.run("python", shutil.copy(JOURNEYS / "journey.py", tools.folder))


def check_typescript(tools: Tools) -> None:
    tools.run("openapi-typescript", DOCUMENT, "--output", "schema.d.ts")
    journey = shutil.copy(JOURNEYS / "journey.ts", tools.folder)
    tools.run("tsc", "--strict", "--target", "es2022", "--module", "nodenext", journey)
    tools.run("node", "journey.js")


def main() -> None:
    if missing := [program for program in ("node", "npm", "java") if not shutil.which(program)]:
        raise SystemExit(f"Checking the generated clients needs {' and '.join(missing)} on the PATH.")
    with tempfile.TemporaryDirectory() as name, Server(name, workers=1, api_keys=f"clients:{KEY}") as server:
        tools = Tools(Path(name), server.url)
        install(tools)
        tools.run("openapi-generator-cli", "validate", "--input-spec", DOCUMENT)
        check_python(tools)
        check_typescript(tools)
    print("The generated clients work.")


if __name__ == "__main__":
    main()
