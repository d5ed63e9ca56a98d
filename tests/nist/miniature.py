"""Miniature NIST and LDC trees in the layouts of docs/corpora.md, holding synthetic voices. No real file was copied."""

import string
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from simulated import seeded
from srekit.frontend.channels import simulate
from voices import HOP, RATE, Voice, speak

SECONDS = 3
# Mixer speakers by number: even ones are male. 1003 recurs in SRE'05, 1107 in SRE'06, and 1001 in SRE'10.
# The men are just enough to calibrate on.
SRE04, SRE05 = range(1000, 1004), [1003, 1101, 1107, *range(1100, 1110, 2)]
SRE06, SRE10 = [1107, *range(1200, 1205)], [1001, *range(30000, 30005)]
ON_MICROPHONE = {1100, 1101, 1200, 1201, 1202, 1203}
AUXILIARY = [1301, *range(1300, 1320, 2)]
ALIAS = 1150  # what SRE'05 calls speaker 1200 of SRE'06, which reuses one of those recordings
SRE05_PIN_OFFSET = 5000  # the key numbers its speakers in its own way
PAIRS = [("1conv4w", "1conv4w"), ("8conv4w", "1conv4w"), ("1conv4w", "10sec4w"), ("10sec4w", "10sec4w")]
PAIRS += [("1conv4w", "1convmic")]
YAML = """\
description: SYNTHETIC voices in miniature NIST layouts
speaker_list: speaker_list
sre04: LDC2006S44
sre05: [LDC2011S01, LDC2011S04, sre05-key-v7b.txt]
sre06: [LDC2011S09, LDC2011S10]
sre10: LDC2017S06
auxmic: auxiliary microphones
swb2p1: LDC98S75
swb2p2: LDC99S79
swb2p3: LDC2002S06
swbcell1: LDC2001S13
swbcell2: LDC2004S07
fisher: [LDC2004S13, LDC2004T19]
"""


def gender(number):
    return "mf"[number % 2]


@dataclass
class Tree:
    root: Path
    truth: dict = field(default_factory=dict)  # (audio path, side) → (speaker number, channel)
    texts: dict = field(default_factory=dict)
    names: object = field(default_factory=lambda: map("".join, product(string.ascii_lowercase, repeat=3)))

    def line(self, file, *fields, gap=" "):
        self.texts.setdefault(file, []).append(gap.join(map(str, fields)))

    def record(self, file, speakers, channel="tel", take=None, seconds=SECONDS):
        """`speakers` maps side to speaker; the other side is silent. Returns the words of the last."""
        samples = np.zeros((seconds * RATE + HOP, max(speakers) + 1))
        for side, number in speakers.items():
            rng = seeded(take or file, side if take is None else 0)
            clean, words = speak(Voice.draw(gender(number), seeded(number)).on_another_day(rng), seconds, rng)
            samples[: len(clean), side] = simulate(clean, RATE, channel, seeded(file, side))
            self.truth[str(self.root / file), side] = number, channel
        (self.root / file).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(self.root / file, samples.astype(np.int16), RATE, "ULAW", format="NIST")
        return words

    def segment(self, folder, letter, number, kind="1conv4w", channel="tel"):
        """A NIST segment with its ctm file. Returns (name, side letter)."""
        name, side = letter + next(self.names), len(self.truth) % 2
        seconds = 2 if kind == "10sec4w" else SECONDS
        for start, end in self.record(f"{folder}/{name}.sph", {side: number}, channel, seconds=seconds):
            self.line(f"{folder}/../asr_tran/{name}.ctm", name, "AB"[side], f"{start:.2f}", f"{end - start:.2f}", "ba")
        return name, "AB"[side]

    def calls(self, audio, first):
        """Yield (call, speaker A, speaker B): four speakers with two calls each."""
        for call, (a, b) in enumerate([(0, 1), (2, 3), (3, 0), (1, 2)], first):
            self.record(audio.format(call), {0: first + a, 1: first + b})
            yield call, first + a, first + b


def switchboard_and_fisher(tree):
    for disc, first, form in (
        ("LDC98S75", 10000, "sw_{}.sph"),
        ("LDC99S79", 20000, "sw_{}"),
        ("LDC2002S06", 31000, "{}"),
    ):
        for call, *pins in tree.calls(disc + "/DISC1/data/sw_{}.sph", first):
            for pin, side in zip(pins, "AB", strict=True):
                tree.line(f"{disc}/DISC1/doc/callinfo.tbl", form.format(call), 555, pin, side, "good", gap=",")
        for pin in range(first, first + 4):
            tree.line(f"{disc}/DISC1/doc/spkrinfo.tbl", pin, gender(pin).upper(), 30, "New York", gap=",")
    for disc, first, audio in (("LDC2001S13", 41000, "/SW_{}.SPH"), ("LDC2004S07", 50000, "/data/sw_{}.sph")):
        for call, a, b in tree.calls(disc + audio, first):
            tree.line(f"{disc}/docs/swb_callstats.tbl", call, a, b, gender(a).upper(), gender(b).upper(), 7, gap=",")
    table = "LDC2004T19/fe_03_p1_tran/doc/fe_03_p1_calldata.tbl"
    sides = [side + name for side in "AB" for name in ("PIN", "SX.DL", "PHNUM", "PHSET", "PHTYP")]
    tree.line(table, "CALL_ID", "DATE_TIME", "TOPICID", "SIG_GRADE", "CNV_GRADE", *sides, gap=",")
    for first in (60, 70):
        for call, *pins in tree.calls("LDC2004S13/fe_03_p1_sph1/audio/000/fe_03_{:05}.sph", first):
            callers = [f"{pin},{gender(pin)}.a,215abc,," for pin in pins]
            tree.line(table, f"{call:05}", "20021213_134505", "ENG34", 2.5, 2.5, *callers, gap=",")


def sre04(tree):
    for number, _ in product(SRE04, range(2)):
        name = "t" + next(tree.names)
        tree.record(f"LDC2006S44/r93_1_1/sp04-01/train/data/{name}.sph", {0: number})
        tree.line("speaker_list", number, gender(number), "sre2004", name, "A")


def sre05_or_06(tree, year, speakers, train, test):
    """Writes the lists. Returns {model: (kind, speaker)} and {(name, side): (kind, speaker)} for the keys."""
    models, tests = {}, {}
    for number in speakers:
        whole = [tree.segment(f"{train}/data", "jk"[year - 5], number) for _ in range(2)]
        short = [tree.segment(f"{train}/data", "jk"[year - 5], number, "10sec4w")]
        for kind, sides in (("1conv4w", whole[:1]), ("8conv4w", whole), ("10sec4w", short)):
            models[model := f"{gender(number).upper()}{year}{len(models):03}"] = kind, number
            listed = ",".join(f"{name}.sph:{side}" for name, side in sides)
            tree.line(f"{train}/{'female' if number % 2 else 'male'}/{kind}.trn", model, listed)
        repeats = 6 if number in SRE05 and gender(number) == "m" else 1
        for kind in ["1conv4w", "10sec4w"] * repeats + ["1convmic"] * (number in ON_MICROPHONE):
            channel = f"mic{1 + number // 2 % 2}" if kind == "1convmic" else "tel"
            tests[side := tree.segment(f"{test}/data", "no"[year - 5], number, kind, channel)] = kind, number
            whole += [side] * (kind == "1conv4w")
        for name, side in whole:  # the excerpts and the microphones are in the keys alone
            tree.line("speaker_list", number, gender(number), f"sre200{year}", name, side)
    trials = [
        (model, side)
        for model, side in product(models, tests)
        if (models[model][0], tests[side][0]) in PAIRS and gender(models[model][1]) == gender(tests[side][1])
    ]
    for model, side in trials:
        index = f"{test}/trials/{models[model][0]}-{tests[side][0]}{'-v2' * (year == 5)}.ndx"
        tree.line(index, model, gender(models[model][1]), *side)
    return models, tests, trials


def sre05(tree):
    models, tests, _ = sre05_or_06(tree, 5, [*SRE05, ALIAS], "LDC2011S01/data", "LDC2011S04/data")
    for (model, (_, number)), ((name, side), (_, speaker)) in product(models.items(), tests.items()):
        if number == speaker:
            fields = [name, "ENG", f"c_{name}", side.lower(), number + SRE05_PIN_OFFSET, "-", "-", gender(number)]
            tree.line("sre05-key-v7b.txt", model.lower(), *fields, *"-" * 12)
    tree.line("sre05-key-v7b.txt", "m5999", "nzzz", "ENG", "c_nzzz", "x1", "xxxx", "-", "-", "m", *"-" * 12)


def sre06(tree):
    models, tests, trials = sre05_or_06(tree, 6, SRE06, "LDC2011S09/data/train", "LDC2011S10/data/test")
    for model, (kind, number) in models.items():
        tree.line("LDC2011S10/keys/sre06_model_key_v9.txt", model.lower(), kind, number, gender(number), "ENG", "-")
    for place, (model, (name, side)) in enumerate(trials):
        kind, number = tests[name, side]
        answer = "bad" if place == 1 else "target" if models[model][1] == number else "nontarget"
        fields = [name, kind, f"c_{name}", "-", number, gender(number), side.lower(), "ENG", "-", model.lower()]
        tree.line("LDC2011S10/keys/sre06_test_seg_key_v11a.txt", *fields, *"-" * 5, answer)

    old = next(key for key, (number, _) in tree.truth.items() if number == ALIAS)
    sides = [key for key, truth in tree.truth.items() if truth == (1200, "tel") and key[1] == old[1]]
    new = max(sides, key=lambda key: Path(key[0]).stat().st_size)
    audio = Path(new[0]).read_bytes()
    Path(old[0]).write_bytes(audio[:1023] + b"#" + audio[1024:])  # another header over the same samples


def sre10(tree):
    home, folders = "LDC2017S06/eval", {"int": "interview/3min", "tel": "phonecall/tel", "mic": "phonecall/mic"}
    models, tests = {}, {}
    tree.line(f"{home}/keys/coreext.modelkey.csv", "modelid", "speakerid", gap=",")
    for number, (role, style) in product(SRE10, [*product(["model"], ["int", "tel"]), *product(["test"], folders)]):
        file, side = f"{folders[style]}/t{next(tree.names)}a.sph", int(style == "tel" and number % 4 > 1)
        tree.record(
            f"{home}/data/{file}",
            {side: number},
            {"int": f"mic{1 + (role == 'test') * 2}", "mic": "mic2"}.get(style, "tel"),
        )
        if role == "model":
            models[model := 10000 + len(models)] = style, number
            tree.line(f"{home}/train/coreext.trn", model, gender(number), f"{file}:{'AB'[side]}")
            tree.line(f"{home}/keys/coreext.modelkey.csv", model, number, gap=",")
        else:
            tests[file, side] = style, number
    tree.line(f"{home}/keys/coreext.modelkey.csv", 19999, "NOT_SCORED", gap=",")
    conditions = [None, ("int", "int"), ("int", "tel"), ("int", "mic"), ("tel", "tel"), None, None, None, None]
    for (model, (enrolled, person)), ((file, side), (tested, number)) in product(models.items(), tests.items()):
        if gender(person) == gender(number):
            tree.line(f"{home}/trials/coreext-coreext.ndx", model, gender(person), f"{file}:{'AB'[side]}")
            scored = "N" if (model, number, tested) == (10000, 30001, "int") else "Y"
            flags = ["NY"[(enrolled, tested) == each] for each in conditions]
            fields = [Path(file).stem, "ab"[side], "target" if person == number else "nontarget", scored, *flags]
            tree.line(f"{home}/keys/coreext-coreext.trialkey.csv", model, *fields, gap=",")


def auxiliary(tree):
    for number, call in product(AUXILIARY, range(2)):
        take = f"x{number}_{call}"
        tree.record(f"auxiliary microphones/tel/{take}.sph", {1: number}, take=take)
        for microphone in ("mic1", "mic2", "mic3"):
            tree.record(f"auxiliary microphones/{take}_{microphone}.sph", {0: number}, microphone, take)
            fields = [microphone, f"{take}_{microphone}.sph:A", f"tel/{take}.sph:B"]
            tree.line("auxiliary microphones/stereo_pairs.txt", number, gender(number), *fields)


def make_miniature(root):
    """Also writes `truth`: a line `side speaker channel path` for every side with speech."""
    tree = Tree(root)
    for part in (switchboard_and_fisher, sre04, sre05, sre06, sre10, auxiliary):
        part(tree)
    for (path, side), (number, channel) in tree.truth.items():
        tree.line("truth", side, number, channel, Path(path).relative_to(root))
    tree.texts["corpora.yaml"] = YAML.splitlines()
    for file, lines in tree.texts.items():
        path = (root / file).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines))
