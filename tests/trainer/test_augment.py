"""Each step from a labelled video to a YOLO batch, alone."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from motewatch_edge.stacks.spec import StackSpec
from motewatch_edge.stacks.stacker import Stacker
from motewatch_edge.video.writer import VideoWriter
from motewatch_trainer.augment import balanced
from motewatch_trainer.augment.loaders import STACKS_PER_PICTURE, Loader
from motewatch_trainer.augment.sample import PADDING, Sample
from motewatch_trainer.augment.tones import clahe, hsv_jitter
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.opening import open_dataset
from motewatch_trainer.models import mote
from motewatch_trainer.samples.crops import Crops
from motewatch_trainer.samples.episodes import Episodes
from motewatch_trainer.samples.mix import Mix, Part, read_mix
from motewatch_trainer.samples.mosaics import Mosaics
from motewatch_trainer.samples.reservoir import Reservoir
from motewatch_trainer.training.settings import TrainSettings
from tests.rig.datasets import labelled

SPEC = StackSpec(offsets_s=(-0.5, 0, 0.5))
SEEDS = st.integers(0, 10**6)


def square(side, size_wh=(400, 300), corner_xy=(180, 130), kind=Kind.LOOSE):
    """A white square on grey, at the same place in three planes."""
    (left, top), plane = corner_xy, np.full(size_wh[::-1], 40, np.uint8)
    plane[top : top + side, left : left + side] = 250
    return Sample([plane] * 3, Labels.from_rows([(left, top, left + side, top + side, kind, -1)]))


@pytest.mark.parametrize(
    ("factor", "kernel"), [(0.05, 13), (0.149, 13), (0.15, 11), (0.24, 11), (0.3, 7), (0.5, 3), (0.89, 3), (0.95, 1)]
)
def test_the_blur_table(factor, kernel):
    assert balanced.blur_px(factor) == kernel


@pytest.mark.parametrize(
    ("side", "cell_wh", "least"), [(40, (50, 50), 0.25), (40, (50, 150), 0.5), (9, (50, 50), 1), (40, (500, 50), 1)]
)
def test_shrinking_stops_at_10_px_and_at_the_cell(side, cell_wh, least):
    assert balanced.least_factor(square(side), cell_wh) == least


@given(SEEDS, st.integers(2, 30))
def test_the_cells_tile_the_picture(seed, strides):
    cover = np.zeros((32 * strides,) * 2, np.uint8)
    for left, top, right, bottom in balanced.cells(np.random.default_rng(seed), len(cover)):
        cover[top:bottom, left:right] += 1
    assert (cover == 1).all()


def test_at_full_size_the_cells_are_the_papers():
    ends = balanced.cells(np.random.default_rng(0), balanced.FULL_SIZE_PX)
    assert {width for width, height in (ends[:, 2:] - ends[:, :2]).tolist() if width == height} == {420, 750, 1920}


def test_the_blur_keeps_fine_stripes_from_aliasing():
    stripes = Sample([np.tile(np.array([0, 200], np.uint8), (300, 200))], Labels.from_rows())
    sharp, soft = (stripes.cut(np.random.default_rng(0), (50, 50), 0.2, blur).planes[0].std() for blur in (1, 11))
    assert (sharp > 90, soft < 10) == (True, True)


@pytest.mark.parametrize("name", STACKS_PER_PICTURE)
@given(SEEDS, st.sampled_from([(400, 300), (230, 170)]))
def test_boxes_follow_the_pixels_and_all_planes_move_alike(name, seed, size_wh):
    source, loader = square(24, size_wh), Loader(name, 256, rescale_chance=0.5, flip_chance=0.5)
    (planes,), (labels,) = loader.batch(np.random.default_rng(seed), lambda: source, 1)
    assert (planes == planes[0]).all()
    boxed = np.zeros(planes.shape[1:], bool)
    for (left, top, right, bottom), counted in zip(np.rint(labels.xyxy).astype(int), labels.counted, strict=True):
        boxed[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = True
        assert not counted or planes[0, top + 2 : bottom - 2, left + 2 : right - 2].min(initial=255) > 1.2 * PADDING
    assert planes[0][~boxed].max() <= (1.4 * PADDING if name == "stock" else 145)
    assert name != "crops" or labels.counted.sum() == 16


@given(SEEDS)
def test_a_mosaic_never_shrinks_a_box_under_10_px_nor_one_that_is_smaller(seed):
    rng = np.random.default_rng(seed)
    for side, least in ((30, 9.7), (1, 1)):
        source = square(side, (1200, 900))
        piece = source.cut(rng, (60, 60), balanced.least_factor(source, (60, 60)), aimed=True)
        assert least <= side * min(piece.scale_xy) < least + 1
    _, (labels,) = Loader("balanced", 256).batch(rng, lambda: source, 1)
    assert (labels.size_wh == 1).all()


def test_the_15_px_rule_grows_the_box_and_leaves_the_picture():
    source = square(3)
    (plain, (own,)), (ruled, (grown,)) = (
        Loader("whole", 640, min_box_px=side).batch(np.random.default_rng(0), lambda: source, 1) for side in (0, 15)
    )
    assert (own.xyxy.tolist(), grown.xyxy.tolist()) == ([[180, 130, 183, 133]], [[174, 124, 189, 139]])
    assert (plain.shape, np.array_equal(plain, ruled)) == ((1, 3, 320, 416), True)
    assert Labels.from_rows([(0, 0, 40, 4, Kind.LOOSE, 0)]).grown().xyxy.tolist() == [[0, -5.5, 40, 9.5]]


def test_scaling_is_by_up_to_a_tenth_and_as_often_as_asked():
    source = square(50)
    _, truth = Loader("whole", 448, rescale_chance=0.1).batch(np.random.default_rng(0), lambda: source, 300)
    sides = np.array([labels.size_wh[0, 0] for labels in truth])
    assert (0.05 < np.mean(sides != 50) < 0.15, 44.9 < sides.min() < 47, 53 < sides.max() < 55.1) == (True,) * 3


@pytest.mark.parametrize("in_colour", [False, True])
def test_changes_of_tone_treat_every_frame_alike(in_colour):
    rng = np.random.default_rng(0)
    frame = [rng.integers(level, level + 12, (70, 90), np.uint8) for level in (100, 60, 150)][: 1 + 2 * in_colour]
    for changed in (clahe(rng, frame * 2, in_colour), hsv_jitter(rng, frame * 2, (0.1, 0.7, 0.4), in_colour)):
        assert np.array_equal(changed[: len(frame)], changed[len(frame) :])
        assert not np.array_equal(changed[0], frame[0])
    assert clahe(rng, frame, in_colour)[0].std() > 1.3 * frame[0].std()


def test_a_region_is_black_in_every_plane_and_what_it_hides_is_ignored():
    source = square(4)
    source = replace(source, labels=source.labels + Labels.from_rows([(170, 120, 200, 150, Kind.REGION, -1)]))
    (planes,), (labels,) = Loader("whole", 640).batch(np.random.default_rng(0), lambda: source, 1)
    assert (planes[:, 120:150, 170:200].max(), (planes == 0).sum()) == (0, 3 * 900)
    assert (labels.kind.tolist(), source.planes[0].max()) == ([Kind.IGNORED, Kind.REGION], 250)


def test_the_reservoir_gives_the_edges_own_stacks_of_labelled_frames_only_in_bounded_memory(tmp_path, clip):
    (own,) = open_dataset(labelled(tmp_path, clip, "a")).clips
    own, rng = replace(own, covered=np.array([0, 1, 30, 57, 58, 119])), np.random.default_rng(0)
    stacks = list(Stacker(SPEC).run(own.recording))
    reservoir, seen = Reservoir([own], SPEC, 10**6, draws=2, head_start=1, size_px=64), set()
    for sample in (reservoir.draw(rng) for _ in range(60)):
        (index,) = (at for at, stack in enumerate(stacks) if np.array_equal(stack.frame.luma, sample.planes[1]))
        assert np.array_equal(sample.labels.xyxy, own.labelled(index).xyxy)
        assert index in (0, 1, 119) or np.array_equal(sample.planes, stacks[index].planes)
        assert sum({id(p): p.nbytes for held in reservoir._held for p in held.planes}.values()) <= 10**6
        seen.add(index)
    assert seen == set(own.known)


def flat(folder, level, rows="1,1,9,9,4,4,1\n"):
    """A dataset of one plain grey video."""
    folder.mkdir()
    with VideoWriter(folder / f"{level}.mp4", 10) as video:
        for index in range(30):
            video.write(np.full((128, 128), level, np.uint8), index / 10)
    (folder / f"{level}.txt").write_text(rows)
    return folder


def test_datasets_mix_by_weight_and_a_seed_repeats_its_batches(tmp_path):
    data = [f"{flat(tmp_path / 'a', 40)}=0.8", {"path": flat(tmp_path / "b", 200), "weight": 0.2}]
    settings = TrainSettings(out=".", data=data, loader="whole", size=64, batch=50, max_steps=1)
    mix = read_mix(settings)
    first, again, other = (torch.cat([p for p, _ in islice(Mosaics(mix, SPEC, settings, n), 8)]) for n in (0, 0, 1))
    assert (first[:, 0, 0, 0] > 120).float().mean() == pytest.approx(0.2, abs=0.05)
    assert (torch.equal(first, again), torch.equal(first, other)) == (True, False)
    assert Episodes(mix.parts, [], 64)._chances == pytest.approx([0.8, 0.2])
    assert Mix([*mix.parts, Part(1 / 3, reviews=[None])]).reviewed_rows(32) == 8


def test_mote_also_learns_nothing_from_regions_or_unlabelled_frames(tmp_path):
    data = flat(tmp_path / "a", 120, "".join(f"{frame},1,1,1,128,128,0,2,1\n" for frame in (3, 20)))
    (data / "labels.txt").write_text("object\ndoubtful\n")
    (data / "clips.csv").write_text("clip,labelled\n120,3 20\n")
    episodes = Episodes(read_mix(TrainSettings(out=".", data=data)).parts, [], 36)
    filmed = [n for n in range(5) if episodes.draw(np.random.default_rng([0, n])).known]
    assert filmed
    for planes, labels in (Crops(episodes, mote.STACK, 0)[n] for n in filmed):
        assert (planes[..., 12:24, 12:24].max(), labels[..., 4].unique().tolist()) == (0, [0, Kind.IGNORED])
