"""Generates clients from the committed OpenAPI document, and runs each against a live service.

It needs Node.js with npm, a JDK, and the Java libraries that `.ci/run` installs. The generators and what they
make live in a temporary folder.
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
JAVA_LIBRARIES = [
    Path(f"/usr/share/java/{name}.jar")
    for name in ("httpcore", "httpclient", "httpmime", "geronimo-annotation-1.3-spec")
]
# Debian has no jar for the wrapper of nullable fields. The other option gives calls named arguments.
JAVA_OPTIONS = "openApiNullable=false,useSingleRequestParameter=true"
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


def check_java(tools: Tools) -> None:
    options = ("-g", "java", "--library", "native", "-p", JAVA_OPTIONS, "-o", "java")
    tools.run("openapi-generator-cli", "generate", "-i", DOCUMENT, *options)
    # The generator's own jar holds all of Jackson, of which Debian lacks the module for dates.
    jars = [*JAVA_LIBRARIES, *tools.folder.glob("venv/**/openapi_generator_cli/*.jar")]
    path = os.pathsep.join(["classes", *map(str, jars)])
    sources = [JOURNEYS / "Journey.java", *tools.folder.glob("java/src/main/**/*.java")]
    tools.run("javac", "-proc:none", "-encoding", "UTF-8", "-cp", path, "-d", "classes", *sources)
    tools.run("java", "-ea", "-cp", path, "Journey")


def main() -> None:
    missing = [program for program in ("node", "npm", "javac") if not shutil.which(program)]
    if missing := missing + [str(jar) for jar in JAVA_LIBRARIES if not jar.exists()]:
        raise SystemExit(f"Checking the generated clients needs {' and '.join(missing)}.")
    with tempfile.TemporaryDirectory() as name, Server(name, workers=1, api_keys=f"clients:{KEY}") as server:
        tools = Tools(Path(name), server.url)
        install(tools)
        tools.run("openapi-generator-cli", "validate", "--input-spec", DOCUMENT)
        check_python(tools)
        check_typescript(tools)
        check_java(tools)
    print("The generated clients work.")


if __name__ == "__main__":
    main()
