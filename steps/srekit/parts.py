"""The parts of a system, by the names that settings give them. docs/new-parts.md shows how to add one."""

from srekit.backends import cosine, gender, jfa, plda, transforms
from srekit.backends.base import Backend
from srekit.extractors import ivectors, precomputed, statistics
from srekit.extractors.base import Extractor

# `input`. At `auto`, it is the first that gives what the back end takes, and that the lists can feed.
EXTRACTORS: dict[str, type[Extractor]] = {
    "statistics": statistics.Statistics,
    "ivectors": ivectors.IVectors,
    "embeddings": precomputed.Precomputed,
}

# Each is applied, in this order, to what it takes.
TRANSFORMS: dict[str, type[transforms.Transform]] = {
    "wccn": transforms.WccnTransform,
}

# `scoring`
BACKENDS: dict[str, type[Backend]] = {
    "plda": plda.PldaBackend,
    "cosine": cosine.CosineBackend,
    "jfa": jfa.JfaBackend,
}

# `type`
GENDER_POLICIES: dict[str, type[gender.GenderPolicy]] = {
    "gi": gender.GenderPolicy,
    "gd": gender.ByGender,
    "gmix": gender.Mixture,
    "gmix-oracle": gender.Oracle,
}

# A `type` may also stand for several settings.
SHORTHANDS = {"jfa": {"type": "gd", "scoring": "jfa"}}
FUSION = "fusion"  # the `type` of a system that is made of others
