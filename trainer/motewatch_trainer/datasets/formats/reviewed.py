"""Reviewed events seen as stills, to be checked like any dataset. The boxes lie on each picture's first plane."""

from pathlib import Path

from motewatch_trainer.datasets.clips import Clip, Dataset
from motewatch_trainer.datasets.problems import Problems
from motewatch_trainer.datasets.reviews import INDEX, read_reviews
from motewatch_trainer.datasets.timeline import Timeline


def read(folder: Path) -> Dataset:
    problems, clips = Problems(), []
    for event in read_reviews(folder):
        site, verdict = f"{event.review.site}/{event.review.camera}", event.review.verdict
        for crop in event.crops:
            with problems.catching(crop.path):
                crop.planes(len(event.stack.plane_names))
                timeline = Timeline.of_frames([crop.labels])
                clips.append(
                    Clip(crop.path.stem, folder / INDEX, timeline, crop.path, True, length=1, domain=verdict, site=site)
                )
    return Dataset(folder, clips, formats=["reviews"], problems=problems)
