"""Lists the policy file's keys and their types by inspecting the models."""

from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from verifier.policy import ProjectPolicy


def bare(annotation: Any) -> Any:
    """Return a type without its constraints and without `| None`."""
    arguments = [argument for argument in get_args(annotation) if argument is not NoneType]
    origin = get_origin(annotation)
    if origin is Annotated or (origin in (Union, UnionType) and len(arguments) == 1):
        return bare(arguments[0])
    return annotation


def is_section(annotation: Any) -> bool:
    plain_class = get_origin(annotation) is None and isinstance(annotation, type)
    return plain_class and issubclass(annotation, BaseModel)


def all_keys(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Yield every key with its dotted name. Keys of list items look like `rules[].paths`."""
    for name, field in model.model_fields.items():
        yield prefix + name, field
        kind = bare(field.annotation)
        # A project's own `environment` and `checks` have the keys of the policy's.
        if is_section(kind) and model is not ProjectPolicy:
            yield from all_keys(kind, f"{prefix}{name}.")
        elif get_origin(kind) in (list, dict) and is_section(item := bare(get_args(kind)[-1])):
            each = "[]" if get_origin(kind) is list else ".*"
            yield from all_keys(item, f"{prefix}{name}{each}.")
