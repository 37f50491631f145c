"""Oriented labels through the augmentation packages, and through every other loader."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motewatch_edge.detection.geometry import area, bounds, shared_area, turned
from motewatch_edge.detection.tiles import Tiling, resized
from motewatch_trainer.augment.loaders import Loader
from motewatch_trainer.augment.packages import PACKAGES, warped
from motewatch_trainer.augment.sample import Piece, Sample, paste
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.samples.mosaics import oriented_table

SEEDS, ANGLES = st.integers(0, 10**6), st.integers(-180, 180)
LOADERS = {name: Loader("stock", 192, package=package) for name, package in PACKAGES.items()}
LOADERS |= {name: Loader(name, 192, rescale_chance=0.5, flip_chance=0.5) for name in ("balanced", "crops", "whole")}


def oriented(xyxy, degrees, kind=Kind.LOOSE):
    corners = turned(np.array([xyxy], float), np.array([degrees]))
    return replace(Labels.from_rows([(*bounds(corners)[0], kind, -1)]), corners=corners)


def filled(corners, shape):
    mask = np.zeros(shape, np.uint8)
    for one in corners:
        cv2.fillConvexPoly(mask, np.rint((one - 0.5) * 16).astype(np.int32), 1, shift=4)
    return mask


def bar(degrees):
    labels = oriented((60, 50, 120, 72), degrees)
    return Sample([filled(labels.corners, (140, 190)) * 250], labels)


def corners_of(table):
    return turned(
        np.hstack([table[:, :2] - table[:, 2:4] / 2, table[:, :2] + table[:, 2:4] / 2]), np.degrees(table[:, 6])
    )


@pytest.mark.parametrize("name", LOADERS)
@given(SEEDS, ANGLES)
def test_oriented_boxes_follow_the_pixels(name, seed, degrees):
    loader, source = LOADERS[name], bar(degrees)
    loader = replace(loader, package=replace(loader.package, hsv=(0, 0, 0)))
    ((plane,),), (labels,) = loader.batch(np.random.default_rng(seed), lambda: source, 1)
    rectangles, margin = corners_of(oriented_table(labels, len(labels))), np.ones((7, 7), np.uint8)
    assert not (plane > 200)[cv2.dilate(filled(rectangles, plane.shape), margin) == 0].any()
    for corners in labels.corners[labels.counted]:
        core = cv2.erode(filled([corners], plane.shape), margin) > 0
        assert core.sum() < 40 or (plane[core] > 200).mean() > 0.6  # A box that a seam cuts takes in a little more.


@pytest.mark.parametrize("name", PACKAGES)
@given(SEEDS)
def test_a_warp_keeps_a_label_on_its_object_to_a_fraction_of_a_pixel(name, seed):
    y, x = np.mgrid[:256, :256] + 0.5
    spot = (250 * np.exp(-((x - 120) ** 2 + (y - 140) ** 2) / 50)).astype(np.uint8)
    homography = PACKAGES[name].homography(np.random.default_rng(seed), 128)
    piece = warped(spot[None], oriented((119, 139, 121, 141), 0), homography, 128)
    left, top = np.rint(piece.labels.centre_xy[0]).astype(int) - 8
    if min(left, top) >= 0 and max(left, top) <= 112:
        window = piece.planes[0][top : top + 16, left : left + 16].astype(float)
        moments = cv2.moments((window - max(window[[0, -1]].max(), window[:, [0, -1]].max())).clip(0))
        found_xy = np.divide([moments["m10"], moments["m01"]], moments["m00"]) + np.add((left, top), 0.5)
        assert found_xy == pytest.approx(piece.labels.centre_xy[0], abs=0.2)


def test_the_packages_turn_scale_and_flip_as_far_as_the_paper_says():
    rng = np.random.default_rng(0)
    usual, geometric = (
        np.array([replace(PACKAGES[name], shear_deg=0, perspective=0).homography(rng, 64)[:2, :2] for _ in range(500)])
        for name in ("default", "geometric")
    )
    for matrices, degrees, scale, flipped in ((usual, 0, 0.5, (0.5, 0)), (geometric, 45, 0.7, (0.5, 0.5))):
        assert np.degrees(np.arctan(np.abs(matrices[:, 0, 1] / matrices[:, 0, 0]))).max() == pytest.approx(
            degrees, abs=1
        )
        assert np.abs(np.abs(np.linalg.det(matrices)) ** 0.5 - 1).max() == pytest.approx(scale, abs=0.02)
        assert (matrices.diagonal(axis1=1, axis2=2) < 0).mean(axis=0) == pytest.approx(flipped, abs=0.07)


@given(SEEDS, st.sampled_from([640, 928, 4096]))
def test_the_horizon_never_crosses_the_mosaic(seed, size):
    homography = PACKAGES["geometric"].homography(np.random.default_rng(seed), size)
    assert min(homography[2] @ (x, y, 1) for x in (0, 2 * size) for y in (0, 2 * size)) > 0.09


@given(ANGLES, st.integers(3, 80), st.integers(3, 80), st.booleans())
def test_a_table_holds_the_same_rectangle_as_the_head_would_give_it(degrees, width, height, mirrored):
    labels = oriented((10, 20, 10 + width, 20 + height), degrees).moved(np.zeros(2), np.array([1 - 2 * mirrored, 1]))
    table = oriented_table(labels, 2)
    assert table[0, 2:4] == pytest.approx(sorted([width, height], reverse=True), abs=0.01)
    assert (-45.001 < np.degrees(table[0, 6]) < 135.001, table[1].any()) == (True, False)
    assert shared_area(corners_of(table[:1]), labels.corners) == pytest.approx(area(labels.corners), rel=1e-3)
    assert oriented_table(labels, 1, min_side_px=15)[0, 3] == pytest.approx(max(min(width, height), 15), abs=0.01)


@pytest.mark.parametrize(("left", "kind", "length"), [(20, Kind.LOOSE, 30), (40, Kind.IGNORED, 10)])
def test_a_box_that_the_edge_cuts_is_shortened_and_keeps_its_angle(left, kind, length):
    piece = Piece([np.zeros((50, 50), np.uint8)], oriented((left, 20, left + 40, 24), 5))
    ((_, _, width, height, its_kind, _, radians),) = oriented_table(paste(np.zeros((1, 50, 50)), [(piece, (0, 0))]), 1)
    assert (height, its_kind, np.degrees(radians)) == pytest.approx((4, kind, 5), abs=0.01)
    assert width == pytest.approx(length, abs=1)


@given(SEEDS)
def test_a_region_turns_with_the_picture_and_blackens_no_more_than_itself(seed):
    source = Sample([np.full((128, 128), 200, np.uint8)], Labels.from_rows([(44, 44, 84, 84, Kind.REGION, -1)]))
    turning = replace(PACKAGES["geometric"], scale=0, shear_deg=0, perspective=0, hsv=(0, 0, 0))
    ((plane,),), (labels,) = Loader("stock", 128, package=turning).batch(np.random.default_rng(seed), lambda: source, 1)
    assert not labels.counted.any()
    assert (plane == 0).sum() <= 1600 * len(labels)
    assert not (plane == 0)[cv2.dilate(filled(labels.outline, plane.shape), None) == 0].any()


@pytest.mark.parametrize(("tile_px", "size_wh"), [(400, (96, 71)), (64, (285, 210))])
def test_samples_are_scaled_as_the_edge_scales_pictures(tile_px, size_wh):
    source, tiling = bar(30), Tiling(tile_px=tile_px, input_px=96, overlap_px=8)
    sample = source.scaled(tiling)
    assert sample.size_wh == size_wh
    assert np.array_equal(sample.planes, resized(source.planes, size_wh[0] / 190))
    assert sample.labels.corners == pytest.approx(source.labels.corners * size_wh / (190, 140))
