"""The parts of a system, by the names that settings give them. docs/architecture.md shows how to add one."""

from pkgutil import resolve_name
from typing import Any

from srekit.parts.backend import Backend
from srekit.parts.extractors import Extractor
from srekit.parts.gender import GenderPolicy
from srekit.parts.transforms import Transform


def part(location: str) -> Any:
    """Return the class at `module:Class` within srekit.parts, so that a part's line in its table needs no import."""
    return resolve_name(f"srekit.parts.{location}")


# `input`
EXTRACTORS: dict[str, type[Extractor]] = {
    "statistics": part("extractors:Statistics"),
    "network": part("extractors:Network"),
    "ivectors": part("extractors:IVectors"),
    "embeddings": part("extractors:Precomputed"),
}

# Each is applied to vectors, in this order.
TRANSFORMS: dict[str, type[Transform]] = {
    "wccn": part("transforms:WccnTransform"),
}

# `scoring`
BACKENDS: dict[str, type[Backend]] = {
    "plda": part("plda:PldaBackend"),
    "heavy-tailed-plda": part("heavy_tailed_plda:HeavyTailedBackend"),
    "cosine": part("cosine:CosineBackend"),
    "plda-or-cosine": part("plda_or_cosine:PldaOrCosine"),
    "jfa": part("jfa:JfaBackend"),
}

# `type`
GENDER_POLICIES: dict[str, type[GenderPolicy]] = {
    "gi": part("gender:GenderPolicy"),
    "gd": part("gender:ByGender"),
    "gmix": part("gender:Mixture"),
    "gmix-oracle": part("gender:Oracle"),
}
