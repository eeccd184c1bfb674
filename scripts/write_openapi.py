"""Prints the OpenAPI document, as it is committed in openapi/openapi.json."""

import json

from foldwise.api.app import create_app

print(json.dumps(create_app().openapi(), indent=2))
