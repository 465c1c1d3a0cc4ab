"""Settings that users type, checked with errors that say what to change."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from clockbook.errors import InputError, suggest


class Settings(BaseModel):
    """A frozen group of settings that refuses unknown names and ignores their letter case."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _names_are_known(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        names = {name.lower(): name for name in cls.model_fields}
        for name in given:
            if str(name).lower() not in names:
                raise ValueError(f"unknown setting {name!r}.{suggest(str(name), cls.model_fields)}")
        return {names[name.lower()]: value for name, value in given.items()}

    @classmethod
    def check(
        cls, given: object, *, source: str = "", context: dict[str, Any] | None = None
    ) -> Self:
        """Validate ``given``, or raise an :class:`InputError` that starts with ``source``."""
        try:
            return cls.model_validate(given, context=context)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"{source}{_place(first)}: {_reason(first)}" if source else _reason(first)
            ) from None


def _place(error: ErrorDetails) -> str:
    steps = error["loc"][:-1] if error["type"] == "missing" else error["loc"]
    return "".join(
        f", entry {step + 1}" if isinstance(step, int) else f", {step}" for step in steps
    )


def _reason(error: ErrorDetails) -> str:
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "missing":
            return f"add the setting {error['loc'][-1]!r}."
        case "model_type" | "dict_type":
            return "expected settings, each written as 'name: value'."
        case "tuple_type" | "list_type":
            return "expected a list, such as [a, b] or lines that start with '- '."
    return f"{error['msg'].replace('Input', 'it', 1)}, but it is {error['input']!r}."
