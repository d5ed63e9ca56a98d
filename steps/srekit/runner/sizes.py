"""Model sizes for the settings left at `auto`. They grow with the training data and stop at the papers' sizes."""

import math

from srekit.errors import SrekitError
from srekit.runner.config import SYSTEM_DEFAULTS, Config
from srekit.runner.rules import AUTO

DIMENSIONS = (5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 400)
SIZES = (
    *("ubm.components", "microphone.components", "extractor.dimension"),
    *("backend.speaker_rank", "backend.session_rank", "backend.speaker_factors", "backend.channel_factors"),
)


def _at_most(limit: float) -> int:
    return max(size for size in DIMENSIONS if size <= max(limit, DIMENSIONS[0]))


def check_settled(config: Config) -> None:
    if unsettled := [key for key in SIZES if config.get(key) == AUTO]:
        raise SrekitError(
            f"only stage 0 can choose {', '.join(unsettled)}; --set numbers, or use the config.yaml that it writes"
        )


def settle_sizes(config: Config, hours: float, utterances: int, speakers: int) -> dict[str, int]:
    """Replace each `auto` that depends on the data, and return the choices."""
    chosen = {}

    def settle(key: str, value: int) -> None:
        section, _, name = key.partition(".")
        entries = [f"systems.{system}.{name}" for system in config["systems"] if section == SYSTEM_DEFAULTS]
        for place in (key, *entries):
            if config.get(place) == AUTO:
                config[place] = chosen[place] = value

    gaussians = min(75 * hours, 190 * math.sqrt(hours), 2048)
    settle("ubm.components", 2 ** int(math.log2(max(gaussians, 4))))
    settle("extractor.dimension", _at_most(utterances / 20))
    if dimension := config.get("extractor.dimension"):
        settle("backend.speaker_rank", dimension // 2)
        settle("backend.session_rank", dimension // 2)
    settle("microphone.components", config["ubm.components"] // 4 or 1)
    for key, largest, speakers_each in (("speaker_factors", 300, 3), ("channel_factors", 75, 7)):
        settle(f"backend.{key}", min(largest, _at_most(speakers / speakers_each)))
    return chosen
