import shutil

import numpy as np
import pytest

from motewatch_trainer.datasets.clips import read_clips
from motewatch_trainer.datasets.labels import Kind
from motewatch_trainer.datasets.mot import read_mot
from motewatch_trainer.errors import DataError
from tests.rig.processes import ROOT

LABELS = "1,7,11.5,21,4,6,1\n3,-1,1,1,2,2,0\n"
INDEX = "clip,site,fps,first_scored,last_scored\nGate,yard,7.5,2,9\n"
FIELD_SET = ROOT.parent / "shared/data/video"

SAVED = {
    "clean": lambda text: text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "  "),
    "padded": lambda text: text.replace(",", " , "),
    "quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,,,\n\n"),
    "title": lambda text: "Exported on Monday, by hand\n" + text,
    "capitals": lambda text: text.replace("clip", "CLIP").replace("first_scored", "First Scored"),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_read_alike_however_they_were_saved(form, tmp_path, clip):
    shutil.copy(clip.path, tmp_path / "gate.MP4")
    (tmp_path / "GATE.txt").write_bytes(SAVED[form]("frame,id,x,y,w,h,flag\n" * (form == "title") + LABELS).encode())
    (tmp_path / "clips.csv").write_bytes(SAVED[form](INDEX).encode())
    (read,) = read_clips(tmp_path)
    assert (read.name, read.site, read.scored) == ("Gate", "yard", range(1, 9))
    assert read.labelled(0).xyxy.tolist() == [[10.5, 20, 14.5, 26]]
    assert [read.labelled(index).kind.tolist() for index in range(3)] == [[Kind.LOOSE], [], [Kind.IGNORED]]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("2,1,5,5,0,4,1", "0 by 4 px"),
        ("0,1,5,5,4,4,1", "from 1"),
        ("2,1,five,5,4,4,1", "left should be"),
        ("2,1,5,5", "4 values"),
    ],
)
@pytest.mark.parametrize("line", [1, 3])
def test_a_bad_row_is_named_with_its_line(row, complaint, line, tmp_path):
    (tmp_path / "a.txt").write_text(f"{row}\n{LABELS}" if line == 1 else LABELS + row)
    with pytest.raises(DataError, match=f"a.txt, line {line}: .*{complaint}"):
        read_mot(tmp_path / "a.txt", Kind.LOOSE)


def test_a_clip_without_its_files_is_named(tmp_path):
    (tmp_path / "clips.csv").write_text(INDEX)
    with pytest.raises(DataError, match="line 2: clip 'Gate' needs a video"):
        read_clips(tmp_path)


@pytest.mark.skipif(not FIELD_SET.exists(), reason="the field set is not beside the checkout")
def test_the_field_set_is_read_from_its_training_half_only():
    clips = read_clips(FIELD_SET)
    assert {clip.recording.path.parent.name for clip in clips} == {"train"}
    rows = sum(len(np.loadtxt(path, delimiter=",")) for path in FIELD_SET.glob("train/*.txt"))
    assert sum(len(labels) for clip in clips for labels in clip.labels.values()) == rows
