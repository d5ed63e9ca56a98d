"""What each setting may be. The values themselves, and what they mean, are in each recipe's conf/base.yaml."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

AUTO = "auto"
NAME = re.compile(r"\w[\w+-]*")  # of a system: it becomes a folder name and part of a dotted key

Rule = Callable[[Any], Any]  # returns the clean value, or raises ValueError saying what is expected


def whole(least: int, most: int = 10**9) -> Rule:
    def check(value: Any) -> int:
        if type(value) is not int or not least <= value <= most:
            raise ValueError(f"a whole number from {least} " + (f"to {most}" if most < 10**9 else "up"))
        return value

    return check


def number(least: float = -math.inf, most: float = math.inf) -> Rule:
    def check(value: Any) -> float:
        try:
            parsed = float(str(value))  # YAML takes 1e-3 for text
        except ValueError:
            parsed = math.nan
        if not (least <= parsed <= most and math.isfinite(parsed)):
            raise ValueError("a number" + (f" from {least:g} to {most:g}" if math.isfinite(least) else ""))
        return parsed

    return check


def one_of(*choices: Any) -> Rule:
    def check(value: Any) -> Any:
        if not any(value == choice and type(value) is type(choice) for choice in choices):
            raise ValueError("one of " + ", ".join(str(choice).lower() for choice in choices))
        return value

    return check


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text; put it in quotes")
    return value


def list_of(rule: Rule) -> Rule:
    def check(value: Any) -> list[Any]:
        if not isinstance(value, list):
            raise ValueError("a list, such as [a, b]")
        return [rule(entry) for entry in value]

    return check


def or_auto(rule: Rule) -> Rule:
    return lambda value: value if value == AUTO else rule(value)


flag = one_of(True, False)

RULES: dict[str, Rule] = {
    "recipe": text,
    "run": list_of(text),
    "seed": whole(0),
    "features.mfcc.sample_rate": whole(8000, 48000),
    "features.mfcc.window_ms": number(5, 100),
    "features.mfcc.shift_ms": number(2, 100),
    "features.mfcc.filters": whole(3, 128),
    "features.mfcc.low_hz": number(0, 24000),
    "features.mfcc.high_hz": number(0, 24000),
    "features.mfcc.cepstra": whole(2, 128),
    "features.mfcc.log_energy": flag,
    "features.vad.min_snr_db": number(0, 100),
    "features.vad.range_db": number(1, 200),
    "features.vad.hangover_frames": whole(0, 1000),
    "features.normalise": one_of("warp", "mean"),
    "features.normalise_frames": whole(3, 30000),
    "features.delta_order": whole(0, 3),
    "features.delta_frames": one_of(3, 5, 7, 9),
    "features.min_speech_frames": whole(1),
    "features.use_ctm": flag,
    "features.keep_cepstra": flag,
    "microphone.conditions": list_of(text),
    "microphone.components": or_auto(whole(1, 16384)),
    "microphone.frames_per_component": whole(10),
    "microphone.iterations": whole(1),
    "ubm.components": or_auto(whole(1, 16384)),
    "ubm.init_frames_per_component": whole(10),
    "ubm.init_iterations": whole(1),
    "ubm.frames_per_component": whole(10),
    "ubm.iterations": whole(0),
    "statistics.order": one_of(1, 2),
    "jfa.iterations": whole(1),
    "jfa.diagonal_iterations": whole(1),
    "jfa.diagonal_damping": whole(0),
    "jfa.final_iterations": whole(1),
    "jfa.microphone_iterations": whole(1),
    "jfa.diagonal_share": number(0.05, 0.5),
    "extractor.dimension": or_auto(whole(2, 2000)),
    "extractor.iterations": whole(1),
    "backend.type": one_of("gi", "gmix", "gmix-oracle", "gd", "jfa", "fusion"),
    "backend.normalise": list_of(one_of("gender", "source")),
    "backend.speaker_rank": or_auto(whole(1)),
    "backend.session_rank": or_auto(whole(0)),
    "backend.iterations": whole(0),
    "backend.same_gender_trials": flag,
    "backend.wccn_shrinkage": number(0, 1),
    "backend.lda_dimension": whole(0),
    "backend.scoring": one_of("plda", "cosine"),
    "backend.plda_shrinkage": number(0, 1),
    "backend.closest": whole(2),
    "backend.members": list_of(text),
    "backend.speaker_factors": or_auto(whole(0, 2000)),
    "backend.channel_factors": or_auto(whole(1, 1000)),
    "backend.enrolment": one_of("joint", "recursive"),
    "backend.uncertainty": flag,
    "backend.splice": flag,
    "backend.score_norm": one_of("none", "z", "t", "zt", "s", "as"),
    "backend.cohort_size": whole(10),
    "backend.lead_corpus": text,
    "backend.lead_corpus_share": number(0, 1),
    "backend.calibration": list_of(one_of("calibration1", "calibration2")),
    "backend.adapt": flag,
    "backend.adaptation_threshold": or_auto(number()),
    "results.conditions": list_of(text),
    "results.metrics": list_of(
        one_of("eer", "min_dcf06", "min_dcf10", "act_dcf06", "act_dcf10", "cllr", "min_cllr"),
    ),
}


def system_fault(system: Mapping[str, Any], systems: Mapping[str, Mapping[str, Any]]) -> str | None:
    """What to change in a system whose settings are each allowed, but do not go together."""
    kind, norm = system["type"], system["score_norm"]
    if {"jfa": "enrolment", "fusion": "members"}.get(kind, "scoring") not in system:
        return f"this recipe has no type {kind}"
    if kind == "jfa":
        if system["adapt"] and "adaptation_threshold" not in system:
            return "only the sre06 recipe adapts"
        return "adaptation needs score_norm: z" if system["adapt"] and norm != "z" else None
    if kind == "fusion":
        members = [systems.get(name) for name in system["members"]]
        if len(set(system["members"])) < 2 or not all(member and member["type"] != "fusion" for member in members):
            return "its members must be two or more other systems, none of them a fusion"
        same = all(member and member["calibration"] == system["calibration"] for member in members)
        return None if same and system["calibration"] else "it and its members need the same calibration sets"
    if norm not in ("none", "s", "as"):
        return "i-vectors take score_norm: none, s or as"
    if kind.startswith("gmix") and (norm != "none" or system["scoring"] != "plda" or "calibration" in system):
        return "Gmix mixes plain PLDA scores: use it in the sre10 recipe, with scoring: plda and score_norm: none"
    return None
