"""Generates docs/proofpatch.schema.json, which accepts the same shorthands as the parser."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from app.policy.model import Policy


class _SchemaWithShorthands(GenerateJsonSchema):
    def list_schema(self, schema: core_schema.ListSchema) -> JsonSchemaValue:
        several = super().list_schema(schema)
        return {"anyOf": [several, several["items"]]}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        mapping = super().dict_schema(schema)
        if mapping["additionalProperties"] == {"type": "string"}:
            mapping["additionalProperties"] = {"type": ["string", "number", "boolean", "null"]}
        return mapping

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Any key that has a default may be left empty."""
        inner = super().default_schema(schema)
        default = inner.pop("default", None)
        choices = [choice for choice in inner.get("anyOf", [inner]) if choice != {"type": "null"}]
        shown = {} if default is None or isinstance(default, dict | list) else {"default": default}
        return {"anyOf": [*choices, {"type": "null"}], **shown}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = Policy.model_json_schema(schema_generator=_SchemaWithShorthands)
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "type": ["object", "null"]}
