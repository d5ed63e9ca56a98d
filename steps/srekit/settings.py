"""What every part's settings are made of.

A default is the value under which the code behaves as it did before the setting existed. So it never changes, and
a stored result that lacks the setting is read with it. A recipe's own choices stand in its conf/base.yaml.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Final, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator
from pydantic_core import PydanticCustomError

AUTO: Final = "auto"
ROUND_SIZES = (5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 400)

Auto = Literal["auto"]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Gaussians = Annotated[int, Field(ge=1, le=16384)]

Own = TypeVar("Own", bound="Settings")
Value = TypeVar("Value", bound=float)


@dataclass(frozen=True)
class DataSize:
    """What sizes left at `auto` are chosen from."""

    hours: float  # of the UBM's audio
    utterances: int
    speakers: int
    recurring_speakers: int = 0  # those with two or more sessions
    sources: int = 1
    gaussians: int = 0  # once chosen
    dimension: int = 0  # of the vectors, once chosen
    random_start: bool = False  # of the extractor's training, once chosen


class Settings(BaseModel):
    """A field that is itself `Settings` is a section of the configuration. Any other is a key of a system's entry."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)
    in_entry: ClassVar[bool] = False  # as a field, it stands in a system's entry after all
    candidates: ClassVar[dict[str, tuple[Any, ...]]] = {}  # at `auto`, cross-validation picks one; the safest is first

    def __eq__(self, other: object) -> bool:
        """By the fields alone. pydantic would also compare what a part has cached, which may be arrays."""
        return isinstance(other, Settings) and type(self) is type(other) and dict(self) == dict(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    @classmethod
    def pick(cls: type[Own], values: Mapping[str, Any]) -> Own:
        """Take these settings from among others."""
        return cls.model_validate({name: values[name] for name in cls.model_fields if name in values})

    @classmethod
    def automatic(cls, data: DataSize) -> dict[str, int]:
        """The values of the fields that may be left at `auto`."""
        return {}


class NoSettings(Settings):
    pass


def chosen(value: Value | Auto) -> Value:
    """A size that stage 0 has settled, or a candidate that cross-validation has."""
    assert value != AUTO
    return value


def round_size(limit: float) -> int:
    return max(size for size in ROUND_SIZES if size <= max(limit, ROUND_SIZES[0]))


def one_of(choices: Collection[Any]) -> WrapValidator:
    def check(given: Any, convert: ValidatorFunctionWrapHandler) -> Any:
        with suppress(ValidationError):
            if (value := convert(given)) in choices:
                return value
        raise PydanticCustomError("one_of", "one of " + ", ".join(map(str, choices)))

    return WrapValidator(check)
