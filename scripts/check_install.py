"""Installs the built wheel, or a given source such as a git URL, outside the checkout, and uses it."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.server import Server

ROOT = Path(__file__).parent.parent


def install(folder, source):
    if source is None:
        subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True)
        [source] = folder.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run(
        [folder / "venv/bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", source], check=True
    )


def use(client):
    evaluation = client.evaluation(data={"dataset": "iris"})
    assert [model["status"] for model in evaluation["result"]["models"]] == ["complete", "complete"]
    assert client.upload(b"a,b\n1,2\n3,4\n")["n_rows"] == 2
    for page in ("/", "/docs", f"/v1/evaluations/{evaluation['id']}/report"):
        assert client.get(page).status_code == 200, page
    # No extra is installed here.
    refusal = client.refusal(data={"dataset": "iris"}, models=[{"type": "lightgbm"}])
    assert "pip install" in refusal["detail"] and "boosting" in refusal["detail"]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        install(folder, sys.argv[1] if len(sys.argv) > 1 else None)
        with Server(folder, command=[folder / "venv/bin/foldwise"]) as server:
            use(server.client)
    print("The installed package serves evaluations.")


if __name__ == "__main__":
    main()
