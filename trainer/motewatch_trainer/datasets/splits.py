"""Which clips are trained on and which are scored. A site is never divided."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from motewatch_trainer.datasets.clips import Clip, Dataset
from motewatch_trainer.errors import DataError

_TRIES = 200


def by_site(dataset: Dataset, shares: Mapping[str, float], seed: int = 0) -> list[Clip]:
    """Deals sites to the splits in `shares`, and the rest to train, so that each domain comes close to those shares.

    A test split that the dataset has already is kept, unless a new one is asked for.
    """
    kept = [clip for clip in dataset.clips if clip.split == "test" and "test" not in shares]
    closed = {clip.site for clip in kept}
    frames: dict[str, Counter[str]] = defaultdict(Counter)
    for clip in dataset.clips:
        if clip.site not in closed:
            frames[clip.site][clip.domain] += max(len(clip.known), 1)
    names, wanted = ["train", *shares], np.array([1 - sum(shares.values()), *shares.values()])
    if len(frames) < len(names):
        advice = "Give each camera view its own `site` in clips.csv."
        raise DataError(f"{dataset.path}: {len(names)} splits need as many sites, not {len(frames)}. {advice}")
    domains = sorted({domain for counts in frames.values() for domain in counts})
    sizes = np.array([[counts[domain] for domain in domains] for counts in frames.values()], float)
    sizes = np.column_stack([sizes / sizes.sum(axis=0), sizes.sum(axis=1) / sizes.sum()])
    rng = np.random.default_rng(seed)

    def deal() -> tuple[float, list[int]]:
        dealt = rng.choice(len(names), len(sizes), p=wanted)
        dealt[rng.permutation(len(sizes))[: len(names)]] = range(len(names))
        held = np.array([sizes[dealt == at].sum(axis=0) for at in range(len(names))])
        return float(np.square(held - wanted[:, None]).sum()), dealt.tolist()

    split_of = dict(zip(frames, min(deal() for _ in range(_TRIES))[1], strict=True))
    return [
        replace(clip, split="test" if clip.site in closed else names[split_of[clip.site]]) for clip in dataset.clips
    ]


def for_training(dataset: Dataset, validation_sites: Sequence[str] | None) -> tuple[list[Clip], list[Clip]]:
    """Clips to train on, and clips of other sites to validate on. A test split is used for neither."""
    clips = [clip for clip in dataset.clips if clip.split != "test" and clip.known.size]
    if validation_sites is not None:
        aside = set(map(str.casefold, validation_sites))
    elif any(clip.split == "val" for clip in clips):
        # Its publisher's split stands, less any view that is also trained on.
        training = [clip for clip in clips if clip.split != "val"]
        seen = {clip.site for clip in training}
        if apart := [clip for clip in clips if clip.split == "val" and clip.site not in seen]:
            return training, apart
        return training, [clip for clip in clips if clip.split == "val"]
    else:
        by_domain = ({clip.site for clip in clips if clip.domain == name} for name in {clip.domain for clip in clips})
        aside = {site for sites in by_domain for site in sorted(sites)[1::5]}
    return [clip for clip in clips if clip.site not in aside], [clip for clip in clips if clip.site in aside]


def for_scoring(dataset: Dataset, split: str | None) -> tuple[str, list[Clip]]:
    """The split that is asked for, or else test, or val, or everything; with its name."""
    present = {clip.split for clip in dataset.clips}
    name = split or next((name for name in ("test", "val") if name in present), "all")
    if name not in (*present, "all"):
        raise DataError(
            f"{dataset.path}: there is no split {name!r}. Choose from: {', '.join(sorted(present - {''} | {'all'}))}."
        )
    return name, [clip for clip in dataset.clips if name in (clip.split, "all")]
