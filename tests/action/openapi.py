"""Holds the fake, and the requests it gets, to GitHub's OpenAPI description."""

import json


class Description:
    def __init__(self, path):
        self._spec = json.loads(path.read_bytes())

    def request_errors(self, verb, route, query, body):
        operation = self._spec["paths"][route][verb.lower()]
        known = {self._resolved(parameter)["name"] for parameter in operation.get("parameters", ())}
        errors = [f"{verb} {route} takes no {name}" for name in query.keys() - known]
        if body is not None:
            errors += self._errors(operation["requestBody"]["content"]["application/json"]["schema"], body)
        return errors

    def reply(self, verb, route, status, data):
        """`data` with the required members that it lacks, and what is wrong with the whole."""
        schema = {"$ref": "#/components/schemas/basic-error"}
        if 200 <= status < 300:
            response = self._resolved(self._spec["paths"][route][verb.lower()]["responses"][str(status)])
            schema = response["content"]["application/json"]["schema"]
        whole = self._completed(schema, data)
        return whole, self._errors(schema, whole)

    def _errors(self, schema, data):
        from openapi_schema_validator import OAS30Validator

        validator = OAS30Validator({**schema, "components": self._spec["components"]})
        return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(data)]

    def _resolved(self, node):
        while "$ref" in node:
            _, _, kind, name = node["$ref"].split("/")
            node = self._spec["components"][kind][name]
        return node

    def _completed(self, schema, data):
        schema = self._resolved(schema)
        if parts := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
            return self._completed(parts[0], data)
        if isinstance(data, list):
            return [self._completed(schema["items"], item) for item in data]
        if not isinstance(data, dict):
            return data
        # A label has a required member that is described nowhere.
        members = {name: {"nullable": True} for name in schema.get("required", ())} | schema.get("properties", {})
        # Members that the description lacks are dropped, so a client that reads one fails its test.
        names = {*schema.get("required", ()), *data} & members.keys()
        return {name: self._completed(members[name], data.get(name, self._blank(members[name]))) for name in names}

    def _blank(self, schema):
        schema = self._resolved(schema)
        if "allOf" in schema:  # By OpenAPI 3.0.3, `nullable` beside it does not admit a null.
            return self._blank(schema["allOf"][0])
        blanks = {"string": "", "integer": 1, "boolean": False, "array": [], "object": {}}
        return None if schema.get("nullable") else schema["enum"][0] if "enum" in schema else blanks[schema["type"]]
