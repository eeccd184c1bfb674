"""The report's stylesheet, and the content security policy that allows it and nothing else."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

STYLESHEET = files("foldwise.reports").joinpath("templates/report.css").read_text(encoding="utf-8")
STYLE_SOURCE = f"'sha256-{b64encode(sha256(STYLESHEET.encode()).digest()).decode()}'"
REPORT_POLICY = (
    f"default-src 'none'; img-src data:; style-src {STYLE_SOURCE}; base-uri 'none'; form-action 'none'"
)
