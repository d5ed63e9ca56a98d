"""The parts of a system, by the names that settings give them. docs/new-parts.md shows how to add one."""

from pkgutil import resolve_name
from typing import Any

from srekit.backends.base import Backend
from srekit.backends.gender import GenderPolicy
from srekit.backends.transforms import Transform
from srekit.extractors.base import Extractor


def part(location: str) -> Any:
    """The class at `module:Class` within srekit, so that a part's line in its table needs no import."""
    return resolve_name(f"srekit.{location}")


# `input`. At `auto`, it is the first that gives what the back end takes, that is set, and that the lists can feed.
EXTRACTORS: dict[str, type[Extractor]] = {
    "statistics": part("extractors.statistics:Statistics"),
    "network": part("extractors.network:Network"),
    "ivectors": part("extractors.ivectors:IVectors"),
    "embeddings": part("extractors.precomputed:Precomputed"),
}

# Each is applied, in this order, to what it takes.
TRANSFORMS: dict[str, type[Transform]] = {
    "wccn": part("backends.transforms:WccnTransform"),
}

# `scoring`
BACKENDS: dict[str, type[Backend]] = {
    "plda": part("backends.plda:PldaBackend"),
    "heavy-tailed-plda": part("backends.heavy_tailed_plda:HeavyTailedBackend"),
    "cosine": part("backends.cosine:CosineBackend"),
    "plda-or-cosine": part("backends.plda_or_cosine:PldaOrCosine"),
    "jfa": part("backends.jfa:JfaBackend"),
}

# `type`
GENDER_POLICIES: dict[str, type[GenderPolicy]] = {
    "gi": part("backends.gender:GenderPolicy"),
    "gd": part("backends.gender:ByGender"),
    "gmix": part("backends.gender:Mixture"),
    "gmix-oracle": part("backends.gender:Oracle"),
}

# A `type` may also stand for several settings.
SHORTHANDS = {"jfa": {"type": "gd", "scoring": "jfa"}}
FUSION = "fusion"  # the `type` of a system that is made of others
