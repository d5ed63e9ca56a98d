"""Laying out the papers' conditions over any set of clean voices, through simulated channels."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, cycle
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.data.datadir import Utterance
from srekit.data.folder import PARTS, Lists, write_lists
from srekit.frontend.channels import MICROPHONES, TELEPHONE, simulate
from srekit.io.audio import write_audio
from srekit.io.trials import NONTARGET, TARGET, make_trials, write_trials
from srekit.run.build import Build
from srekit.run.worker import RESULT, Job

RATE = 8000
INTERVIEW_MICROPHONES, CALL_MICROPHONES = ("mic1", "mic3"), ("mic2", "mic4")
SRE06_CONDITIONS = (
    "1conv4w-1conv4w",
    "8conv4w-1conv4w",
    "1conv4w-10sec4w",
    "10sec4w-10sec4w",
    "1conv4w-1convmic",
    "1conv4w-1conv2w",
)  # the last is beyond the paper
SUMMED = "summed"  # in place of a channel: two takes in turns, each through its own telephone
TURNS = 3  # of each take
MAX_MODELS = 2  # one-recording models of a speaker, for sre06
MICROPHONE_SHARE = 3  # one training speaker in this many is a microphone speaker


@dataclass(frozen=True)
class Take:
    """A stretch of clean speech."""

    id: str
    speaker: str
    gender: str
    session: str
    origin: Any  # tells the corpus's loader where to get it


Speaker = Sequence[Take]  # in order of session


def seeded(*names: object) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(str(name).encode()) for name in names])


@dataclass
class Layout:
    """Lists in the making, and the recordings that they call for."""

    parts: dict[str, dict[str, Utterance]] = field(default_factory=lambda: {part: {} for part in PARTS})
    trials: dict[str, list[tuple[str, str, int]]] = field(default_factory=dict)
    renders: dict[str, dict[str, Any]] = field(default_factory=dict)  # by take
    stereo: dict[str, str] = field(default_factory=dict)
    roles: dict[str, list[str]] = field(default_factory=dict)
    _takes: dict[str, list[Take]] = field(default_factory=dict)  # behind each model and test

    def add(self, part: str, take: Take, channel: str, owner: str | None = None, **changes: Any) -> Utterance:
        """`owner` is the model of an enrolment utterance."""
        recording = f"{take.id}-{channel}"
        render = self.renders.setdefault(take.id, {"id": take.id, "origin": take.origin, "channels": []})
        render["channels"] = sorted({*render["channels"], channel})
        utterance = Utterance(recording, take.speaker, recording, f"audio/{recording}.flac", gender=take.gender)
        utterance = replace(replace(utterance, source=channel, session=take.session), **changes)
        if part != "train":
            utterance = replace(utterance, speaker=owner or utterance.id, person=take.speaker)
            self._takes.setdefault(utterance.speaker, []).append(take)
        self.parts[part][utterance.id] = utterance
        return utterance

    def add_call(self, take: Take, partner: Take) -> Utterance:
        """Return a test that holds both takes."""
        call = self.add("test", take, SUMMED, source=TELEPHONE, speakers=2)
        self.renders[take.id]["partner"] = partner.origin
        self._takes[call.id].append(partner)
        self.parts["test"][call.id] = replace(call, person=None)
        return call

    def pair(self, condition: str, models: Iterable[Utterance], tests: Sequence[Utterance]) -> None:
        """Every same-gender trial, except those within one session. A model meets its tests in random order."""
        rows = self.trials.setdefault(condition, [])
        for model in dict.fromkeys(utterance.speaker for utterance in models):
            enrolled, sessions = self._takes[model][0], {take.session for take in self._takes[model]}
            for test in (tests[place] for place in seeded(condition, model).permutation(len(tests))):
                takes = self._takes[test.id]
                if takes[0].gender == enrolled.gender and sessions.isdisjoint(take.session for take in takes):
                    is_target = any(take.speaker == enrolled.speaker for take in takes)
                    rows.append((model, test.id, TARGET if is_target else NONTARGET))

    def write(self, folder: Path, description: str) -> None:
        write_lists(folder, Lists(self.parts, roles=self.roles, description=description, stereo=self.stereo))
        for condition, rows in self.trials.items():
            if rows:
                write_trials(folder / "trials" / condition, make_trials(rows))


def microphone_speakers(speakers: Sequence[Speaker]) -> set[str]:
    """An even share of each gender, and of the speakers with many takes and with few."""
    ranked = sorted(speakers, key=lambda takes: (takes[0].gender, -len(takes), takes[0].speaker))
    return {takes[0].speaker for takes in ranked[1::MICROPHONE_SHARE]}


def first_of_each_session(takes: Speaker) -> list[Take]:
    return list({take.session: take for take in reversed(takes)}.values())[::-1]


def lay_out_sre10(training: Sequence[Speaker], evaluation: Sequence[Speaker]) -> Layout:
    """McLaren, §5: each training speaker is heard through one source only, and there are four conditions."""
    layout, on_microphone, microphones = Layout(), microphone_speakers(training), cycle(MICROPHONES)
    for take in (take for takes in training for take in takes):
        if take.speaker in on_microphone:
            layout.add("train", take, next(microphones), source="mic")
        else:
            layout.add("train", take, TELEPHONE)

    channels = {"int": INTERVIEW_MICROPHONES, "mic": CALL_MICROPHONES, "tel": (TELEPHONE,)}
    models: dict[str, list[Utterance]] = {"int": [], "tel": []}
    tests: dict[str, list[Utterance]] = {style: [] for style in channels}
    for takes in evaluation:
        for take in takes:
            for style, choices in channels.items():
                channel = str(seeded(take.id, style).choice(choices))
                source = channel if channel == TELEPHONE else "mic"
                tests[style].append(layout.add("test", take, channel, source=source))
                if style in models and take in first_of_each_session(takes):
                    models[style].append(layout.add("enroll", take, channel, f"{take.id}-{style}-model", source=source))
    for enrolled, tested in (("int", "int"), ("int", "tel"), ("int", "mic"), ("tel", "tel")):
        layout.pair(f"{enrolled}-{tested}", models[enrolled], tests[tested])
    return layout


def lay_out_sre06(training: Sequence[Speaker], evaluation: Sequence[Speaker], short_seconds: float) -> Layout:
    """Kenny, §1 and §2: telephone speakers, other speakers on stereo microphones, and the paper's conditions."""
    layout, on_microphone, microphones = Layout(), microphone_speakers(training), cycle(MICROPHONES)
    for take in (take for takes in training for take in takes):
        call = layout.add("train", take, TELEPHONE)
        if take.speaker in on_microphone:
            layout.stereo[layout.add("train", take, next(microphones)).id] = call.id
        else:
            for role in ("ubm", "subspace", "cohort"):
                layout.roles.setdefault(role, []).append(call.id)

    short: dict[str, Any] = {"span": (0, short_seconds)}
    models: dict[str, list[Utterance]] = {"1conv4w": [], "8conv4w": [], "10sec4w": []}
    tests: dict[str, list[Utterance]] = {"1conv4w": [], "10sec4w": [], "1convmic": []}
    for takes in evaluation:
        for take in takes:
            tests["1conv4w"].append(layout.add("test", take, TELEPHONE))
            tests["10sec4w"].append(layout.add("test", take, TELEPHONE, id=f"{take.id}-short", **short))
            tests["1convmic"].append(layout.add("test", take, next(microphones)))
        for take in first_of_each_session(takes)[:MAX_MODELS]:
            models["1conv4w"].append(layout.add("enroll", take, TELEPHONE, f"{take.id}-1conv"))
            models["10sec4w"].append(
                layout.add("enroll", take, TELEPHONE, f"{take.id}-10sec", id=f"{take.id}-short", **short)
            )
        if len(eight := [take for take in takes if take.session != takes[-1].session][:8]) == 8:
            model = f"{takes[0].speaker}-8conv"
            models["8conv4w"] += [layout.add("enroll", take, TELEPHONE, model, id=f"{take.id}-of8") for take in eight]
    partners = [*evaluation[1:], evaluation[0]]
    tests["1conv2w"] = [
        layout.add_call(own[-number], other[-number])
        for own, other in zip(evaluation, partners, strict=True)
        for number in (1, 2)[: min(len(own), len(other))]
    ]
    for condition in SRE06_CONDITIONS:
        enrolled, tested = condition.split("-")
        layout.pair(condition, models[enrolled], tests[tested])
    return layout


def render(job: Job, load: Callable[[Any], Floats], seed: int) -> None:
    """The body of a job that writes each take's recordings."""
    for take in job:
        clean = load(take["origin"])
        for channel in take["channels"]:
            heard_through = TELEPHONE if channel == SUMMED else channel
            samples = simulate(clean, RATE, heard_through, seeded(seed, take["id"], heard_through))
            if channel == SUMMED:
                other = simulate(load(take["partner"]), RATE, TELEPHONE, seeded(seed, take["id"], SUMMED))
                turns = chain(*zip(np.array_split(samples, TURNS), np.array_split(other, TURNS), strict=True))
                samples = np.concatenate(list(turns))
            write_audio(job.folder / f"{take['id']}-{channel}.flac", samples, RATE)


def gather_audio(build: Build, outputs: Sequence[Path]) -> None:
    (audio := build.folder / "audio").mkdir()
    for number, output in enumerate(outputs):
        taken = output.rename(build.folder / str(number))  # whole, so that a killed run redoes the job
        (taken / RESULT).unlink()
        for path in taken.iterdir():
            path.rename(audio / path.name)
        taken.rmdir()


def make_corpus(build: Build, layout: Layout, description: str, load: Callable[[Any], Floats], seed: int) -> None:
    """`load` gives the clean samples of a take's origin."""
    gather_audio(build, build.run("render", render, list(layout.renders.values()), load=load, seed=seed))
    layout.write(build.folder, description)
