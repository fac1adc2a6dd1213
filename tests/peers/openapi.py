"""Checks an OpenAPI file, and the exchanges in a JSON file against it. Prints the operations that it documents."""

import json
import sys

import yaml
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate


def closed(node):
    """Clients must bear new fields, but here a field that is not documented is a fault."""
    if isinstance(node, list):
        return [closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: closed(value) for key, value in node.items()}
    return {"additionalProperties": False, **node} if node.get("type") == "object" else node


def resolved(node):
    if "$ref" not in node:
        return node
    section, name = node["$ref"].split("/")[-2:]
    return spec["components"][section][name]


def fits(body, media):
    Draft202012Validator({**media["schema"], "components": spec["components"]}).validate(json.loads(body))


with open(sys.argv[1]) as reference, open(sys.argv[2]) as record:
    spec, exchanges = yaml.safe_load(reference), json.load(record)
validate(spec)
spec = closed(spec)

for exchange in exchanges:
    print(exchange["method"], exchange["route"], exchange["token"], exchange["status"], file=sys.stderr)
    path, status = spec["paths"][exchange["route"]], exchange["status"]
    operation = path[exchange["method"].lower()]
    content = resolved(operation["responses"][str(status)]).get("content", {"": None})
    media = content[exchange["type"]]
    if exchange["type"] == "application/json":
        fits(exchange["answer"], media)
    schemes = [name for choice in operation.get("security", spec["security"]) for name in choice]
    assert (status not in (401, 403)) == (not schemes or exchange["token"] in schemes), "the rights differ"
    if status < 300:
        if exchange["body"].startswith(("{", "[")):
            fits(exchange["body"], operation["requestBody"]["content"]["application/json"])
        known = {resolved(parameter)["name"] for parameter in operation.get("parameters", [])}
        assert "labels" in known or known.issuperset(exchange["parameters"]), "a parameter is not documented"

for route, path in spec["paths"].items():
    for method in path.keys() - {"parameters"}:
        print(method.upper(), route)
