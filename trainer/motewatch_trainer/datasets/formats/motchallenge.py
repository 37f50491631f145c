"""MOTChallenge sequences (NAME/gt/gt.txt with NAME/seqinfo.ini), and NAME.txt beside a video of the same name."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from motewatch_edge.video.recordings import DEFAULT_FPS
from motewatch_trainer.datasets.clips import MAX_FRAMES, Clip
from motewatch_trainer.datasets.mot import read_mot_rows, write_mot
from motewatch_trainer.datasets.problems import UnreadableError
from motewatch_trainer.datasets.reading import Reading
from motewatch_trainer.datasets.tables import read_text, to_number
from motewatch_trainer.datasets.writing import Writing

_FACT = re.compile(r"\W*(framerate|seqlength|imwidth|imheight)\s*[=:]\s*(.*?)[\s\",;]*", re.IGNORECASE)


def read(path: Path, reading: Reading) -> Iterator[Clip]:
    files, name, facts, folder = reading.files, path.stem, {}, None
    if path.stem.casefold() == "gt":
        folder = path.parent if path.parent.absolute().name.casefold() != "gt" else path.absolute().parents[1]
        name, facts = folder.absolute().name, _facts(files.beside(folder, "seqinfo.ini"))
    rows, _ = read_mot_rows(path, reading.problems)
    labels = rows.labels
    names = reading.name_list(files.beside(path.parent, "labels.txt")) or ["object"]
    class_id = reading.numbered(labels.class_id + 1, names, first=1)
    timeline = reading.timeline(rows.lines, labels.xyxy, class_id, ~labels.counted, rows.frames, labels.track_id)
    media = files.recording(name, path) or (files.lone_video(folder) if folder else None)
    clip = Clip(name, path, timeline, media, fps=facts.get("framerate", DEFAULT_FPS))
    size_wh = (int(facts["imwidth"]), int(facts["imheight"])) if {"imwidth", "imheight"} <= facts.keys() else None
    length = int(facts.get("seqlength", 0))
    yield replace(clip, size_wh=size_wh, length=length, covered=range(length or MAX_FRAMES))


def _facts(path: Path | None) -> dict[str, float]:
    facts = {}
    for line, text in enumerate(read_text(path).split("\n") if path else (), start=1):
        if path and (fact := _FACT.fullmatch(text)):
            if not 0 < (value := to_number(fact[2]) or 0) < MAX_FRAMES:
                raise UnreadableError(path, line, f"{fact[1]} should be a number above 0, not {fact[2][:40]!r}.")
            facts[fact[1].lower()] = value
    return facts


def write_sequences(clips: list[Clip], folder: Path, writing: Writing) -> list[Clip]:
    for clip in clips:
        (labels := folder / clip.name / "gt").mkdir(parents=True)
        write_mot(labels / "gt.txt", clip.timeline)
        writing.name_list(labels / "labels.txt")
        facts: dict[str, object] = {"name": clip.name, "frameRate": f"{clip.fps:.8g}", "seqLength": clip.length or 1}
        facts |= dict(zip(("imWidth", "imHeight"), clip.size_wh or (), strict=False))
        if clip.media and (clip.still or clip.media.is_dir()):
            facts |= {"imDir": "img1", "imExt": writing.numbered_pictures(clip, labels.parent / "img1")}
        else:
            writing.media(clip, labels.parent)
        text = "".join(f"{key}={value}\n" for key, value in facts.items())
        (labels.parent / "seqinfo.ini").write_text(f"[Sequence]\n{text}", encoding="utf-8")
    return clips


def write_flat(clips: list[Clip], folder: Path, writing: Writing) -> list[Clip]:
    writing.name_list(folder / "labels.txt")
    for clip in clips:
        write_mot(folder / f"{clip.name}.txt", clip.timeline)
        if clip.still and clip.media:
            writing.numbered_pictures(clip, folder / clip.name)
        else:
            writing.media(clip, folder)
    return clips
