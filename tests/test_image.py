"""What can be checked of the image without building it."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

DOCKERFILE = (Path(__file__).parent.parent / "Dockerfile").read_text()


def test_the_health_check_follows_the_server_and_ignores_a_proxy(server):
    _, option, code = json.loads(re.search(r"HEALTHCHECK.*\n *CMD (.*)", DOCKERFILE)[1])
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        closed = refusing.getsockname()[1]
        environment = os.environ | {
            "http_proxy": f"http://127.0.0.1:{closed}",
            "no_proxy": "",
            "NO_PROXY": "",
        }
        commands = [
            [sys.executable, option, code.replace("8000", str(port))]
            for port in (server.client.base_url.port, closed)
        ]
        assert [
            subprocess.run(each, env=environment, capture_output=True).returncode for each in commands
        ] == [0, 1]
