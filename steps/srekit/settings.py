"""What every part's settings are made of.

A default is the value under which the code behaves as it did before the setting existed. So it never changes, and
a stored result that lacks the setting is read with it. A recipe's own choices stand in its conf/base.yaml.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Final, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator
from pydantic_core import PydanticCustomError

AUTO: Final = "auto"
ROUND_SIZES = (5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 400)
MOST = 10**9

Auto = Literal["auto"]
Count = Annotated[int, Field(ge=0, le=MOST)]
Positive = Annotated[int, Field(ge=1, le=MOST)]
Share = Annotated[float, Field(ge=0, le=1)]
Gaussians = Annotated[int, Field(ge=1, le=16384)]
Value = TypeVar("Value", bound=float)


@dataclass(frozen=True)
class DataSize:
    """What sizes left at `auto` are chosen from."""

    hours: float = 0  # of the UBM's audio
    utterances: int = 0
    speakers: int = 0
    recurring_speakers: int = 0  # those with two or more sessions
    gaussians: int = 0  # once chosen
    dimension: int = 0  # of the vectors, once chosen


class Settings(BaseModel):
    """The typed settings of one part."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)
    candidates: ClassVar[dict[str, tuple[Any, ...]]] = {}  # at `auto`, cross-validation picks one; the safest is first

    def __eq__(self, other: object) -> bool:
        """Compare the fields alone. pydantic would also compare what a part has cached, which may be arrays."""
        if self is other:
            return True
        return isinstance(other, Settings) and type(self) is type(other) and dict(self) == dict(other)

    def __hash__(self) -> int:
        """Few settings of one kind ever meet in a table, and hashing their fields for each recording is slow."""
        return hash(type(self))

    def but(self, **changes: Any) -> Self:
        return self.model_validate(self.model_dump(exclude_unset=True) | changes)

    def automatic(self, data: DataSize) -> dict[str, int]:
        """Return a value for each field that may be left at `auto`."""
        return {}

    def sized_for(self, data: DataSize) -> Self:
        """Return the settings with numbers in place of the sizes that were left at `auto`."""
        return self.but(**{name: size for name, size in self.automatic(data).items() if getattr(self, name) == AUTO})


class NoSettings(Settings):
    pass


def chosen(value: Value | Auto) -> Value:
    """Return a size that the data has settled, or a candidate that cross-validation has."""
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
