"""Checks of memory and disk before a long stage.

Each counts only the large arrays that are sure to exist at once, and sets them against all the memory that there is.
So a stage that is refused could not have run, though one that passes may still run short.
"""

import shutil
from collections.abc import Callable, Sequence
from statistics import median_low
from typing import TYPE_CHECKING, Any

from srekit.batches import BATCH
from srekit.errors import SrekitError
from srekit.runner.build import Build, gather_pairs
from srekit.runner.folders import discard
from srekit.runner.jobs import DEFAULT_CMD
from srekit.runner.machine import cores, memory_bytes

if TYPE_CHECKING:  # it brings in SciPy, which most jobs start sooner without
    from srekit.maths.jfa import Jfa

FLOAT = 4  # bytes
MANY_RECORDINGS = 500  # the features of fewer are made in too short a time to be worth sampling
SAMPLED_RECORDINGS = 15
JFA_SIZES = "ubm.components, backend.speaker_factors or backend.channel_factors"
EXTRACTOR_SIZES = "ubm.components or extractor.dimension"


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def require_memory(build: Build, sizes: str, own: float, jobs: int, each: float) -> None:
    """`own` is the step's peak, between its jobs. Under another launcher, that is all that this machine must hold."""
    limit, at_once = memory_bytes(), min(jobs, cores()) if build.launcher.cmd == DEFAULT_CMD else 0
    if max(own, at_once * each) <= limit:
        return
    least = max(own, each) if at_once else own  # with one job at a time
    if least <= limit:
        need = f"its {at_once} jobs need at least {_size(each)} of memory each"
        cure = f"lower --nj to {int(limit // each)} or less"
    else:
        need = f"needs at least {_size(least)} of memory"
        cure = f"lower {sizes} with --set"
    raise SrekitError(f"{build.plan.name}: {need}, and this machine allows {_size(limit)}; {cure}")


def require_disk(build: Build, sizes: str, least: float, likely: float = 0) -> None:
    """What a killed run has already written counts as room."""
    written = sum(path.stat().st_size for path in build.scratch.rglob("*") if path.is_file())
    room = shutil.disk_usage(build.scratch).free + written
    cure = (
        f"{build.plan.path.parent} has room for {_size(room)}; free some space, move the work folder, or lower {sizes}"
    )
    if least > room:
        raise SrekitError(f"{build.plan.name}: needs at least {_size(least)} of disk, and {cure}")
    if likely > room:
        build.say(f"warning: will need about {_size(likely)} of disk, and {cure}")


def check_features(
    build: Build, extract: Callable[..., None], recordings: Sequence[dict[str, Any]], settings: dict[str, Any], dim: int
) -> None:
    """How much of the audio is speech can only be measured, so a few recordings are."""
    if len(recordings) < MANY_RECORDINGS:
        return
    sample = recordings[:: len(recordings) // SAMPLED_RECORDINGS][:SAMPLED_RECORDINGS]
    outputs = build.run("sample", extract, sample, single_job=True, flops=0, settings=settings)
    frames = gather_pairs(outputs, "frames")
    discard(outputs[0])
    totals = [FLOAT * dim * sum(int(frames.get(key, 0)) for key in each["segments"]) for each in sample]
    least, likely = median_low(totals) / 2, sum(totals) / len(totals)  # half the recordings reach the median
    require_disk(build, "features.delta_order", len(recordings) * least, len(recordings) * likely)


def check_statistics(build: Build, entries: int, components: int, dim: int, order: int) -> None:
    require_disk(build, "ubm.components", FLOAT * entries * components * (1 + order * dim))


def _subspace_bytes(components: int, dim: int, rank: int) -> tuple[int, int]:
    """Of the loadings, and of a packed matrix for each Gaussian. The sums of EM have one array of each size."""
    return FLOAT * components * dim * rank, FLOAT * components * rank * (rank + 1) // 2


def _require_em(build: Build, sizes: str, jobs: int, model: int, sums: int, each: int) -> None:
    """Each job writes its sums. The step adds them one at a time, and holds two models as it updates."""
    require_memory(build, sizes, max(min(jobs, 2) * sums + model, sums + 2 * model), jobs, each)
    require_disk(build, sizes + (", or --nj" if jobs > 1 else ""), jobs * sums + 2 * model)


def check_extractor(build: Build, utterances: int, components: int, dim: int, rank: int, least_per_job: int) -> None:
    jobs = build.launcher.count_jobs(utterances, least_per_job)
    loadings, packed = _subspace_bytes(components, dim, rank)
    batch = FLOAT * min(BATCH, utterances // jobs) * (components * dim + rank * (rank + 1) // 2)
    _require_em(build, EXTRACTOR_SIZES, jobs, loadings, loadings + packed, 2 * (loadings + packed) + batch)


def check_ivectors(build: Build, utterances: int, components: int, dim: int, rank: int) -> None:
    each = sum(_subspace_bytes(components, dim, rank))
    require_memory(build, EXTRACTOR_SIZES, 0, build.launcher.count_jobs(utterances), each)


def check_jfa(build: Build, jfa: "Jfa", speakers: Sequence[Sequence[str]], least_per_job: int) -> None:
    """A job holds the loadings as stored and whitened, and a batch's statistics likewise."""
    (components, dim, speaker_rank), channel_rank = jfa.speaker.shape, jfa.channel.shape[2]
    jobs, recordings = build.launcher.count_jobs(len(speakers), least_per_job), sum(map(len, speakers))
    loadings = jfa.speaker.nbytes + jfa.channel.nbytes
    packed = sum(_subspace_bytes(components, dim, rank)[1] for rank in (speaker_rank, channel_rank))
    sums = loadings + packed + FLOAT * components * speaker_rank * channel_rank
    batch = FLOAT * components * dim * min(BATCH, recordings // jobs) * 2
    _require_em(build, JFA_SIZES, jobs, loadings, sums, sums + 2 * loadings + packed + batch)


def check_enrolment(build: Build, jfa: "Jfa", models: int) -> None:
    loadings = jfa.speaker.nbytes + jfa.channel.nbytes
    require_memory(build, JFA_SIZES, loadings, build.launcher.count_jobs(models), 2 * loadings)
    require_disk(build, "ubm.components or backend.cohort_size", FLOAT * models * 2 * jfa.mean.size)
