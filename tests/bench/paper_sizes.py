"""Both recipes at the papers' sizes, to their tables."""

import shutil
from dataclasses import replace

from harness import ROOT, Result, call, run_recipe

from srekit.data.folder import read_lists, write_lists


def one_gender(corpus, folder):
    """A copy of the lists with the men alone, which halves the run and changes no size."""
    lists = read_lists(corpus)
    parts = {
        name: {key: each for key, each in data.items() if each.gender == "m"} for name, data in lists.parts.items()
    }
    roles = {name: [key for key in keys if key in parts["train"]] for name, keys in lists.roles.items()}
    stereo = {key: twin for key, twin in lists.stereo.items() if key in parts["train"]}
    write_lists(folder, replace(lists, parts=parts, roles=roles, stereo=stereo))
    shutil.copytree(corpus / "trials", folder / "trials", dirs_exist_ok=True)
    for path in (folder / "trials").iterdir():
        path.write_text("".join(line for line in path.read_text().splitlines(True) if "-eval-m" in line))
    return folder


def to_the_end(bench, recipe, speakers):
    """conf/paper.yaml to the end, on synthetic voices: enough of them to span every subspace."""
    folder = bench.scratch(f"paper-{recipe}")
    corpus, sizes = folder / "corpus", ["--train-speakers", speakers, "--train-takes", 2]
    call(ROOT / "local/make_demo.py", "--recipe", recipe, "--eval-speakers", 12, *sizes, corpus)
    lists = one_gender(corpus, folder / "men") if recipe == "sre06" else corpus
    script = ROOT / "egs" / recipe / "run.sh"
    run = run_recipe(folder / "work", script, "--corpus", lists, "--conf", "paper")
    stages = ", ".join(f"{name} {value:.0f} s" for name, value in run.seconds.most_common(4))
    for name in ("features", "statistics"):
        shutil.rmtree(folder / "work" / name)
    remark = f"largest process {run.megabytes} MB; {stages}"
    yield Result(f"{recipe}, conf/paper.yaml, {lists.name}", run.seconds.total(), remark=remark)


def sre10(bench):
    return to_the_end(bench, "sre10", 420)


def sre06(bench):
    return to_the_end(bench, "sre06", 1220)
