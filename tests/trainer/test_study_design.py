"""Studies, as far as they go without Ray."""

import csv
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motewatch.studies import designed
from motewatch_proto.errors import MotewatchError
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.timeline import Timeline
from motewatch_trainer.samples.mix import Part
from motewatch_trainer.training.crew import Crew
from motewatch_trainer.tuning.charts import Axis
from motewatch_trainer.tuning.checks import check
from motewatch_trainer.tuning.ledger import Ledger
from motewatch_trainer.tuning.material import mix_of, settings_of
from motewatch_trainer.tuning.records import DomainScores, Record
from motewatch_trainer.tuning.report import Publisher
from motewatch_trainer.tuning.search import Explorer
from motewatch_trainer.tuning.standings import Spread
from motewatch_trainer.tuning.study import BUILT_IN
from motewatch_trainer.tuning.survey import survey
from tests.rig.datasets import labelled, save


@pytest.fixture
def design(tmp_path):
    def make(study, **flags):
        name = study if study in BUILT_IN else str(save(tmp_path, "mine.yaml", study))
        return designed(name, {"data": [str(tmp_path)], "out": str(tmp_path / "out")} | flags)

    return make


def finished(record, ap, domain="sky"):
    values = dict.fromkeys(("ap", "lenient_ap", "ap50", "ap75", "coco_ap", "precision", "recall"), ap)
    scores = DomainScores(frames=9, labels=9, values=values, curves={"ap": (1, ap, 0)})
    return record.but(state="finished", scores={domain: scores}, latency_ms=100 * ap)


def sitting(design):
    records = (ledger := Ledger(design)).enter(design.trials())
    ledger.open()
    return ledger, records


@pytest.mark.parametrize("flags", [{}, {"scale": "n", "size": 64, "batch": 2, "max_steps": 2}])
def test_every_trial_of_every_built_in_study_has_valid_settings(design, tmp_path, flags):
    counts = {name: len(check(design(name, data=[str(tmp_path)] * 2, **flags))) for name in BUILT_IN}
    assert counts.pop("search") > 2
    arms = {"ablation": 9, "augmentation": 3, "backbones": 13, "domains": 2, "ladder": 4, "mixing": 3}
    assert counts == {name: 3 * count for name, count in (arms | {"resolution": 3, "yolc": 3}).items()}


def test_the_ablation_has_the_papers_settings_and_flags_scale_them_in_proportion(design):
    def arms(**flags):
        shown = ("size", "batch", "weights", "epochs", "max_steps")
        return {trial.arm: tuple(map(trial.settings.get, shown)) for trial in design("ablation", **flags).trials()}

    full, small = arms(), arms(scale="n", size=192, batch=4, max_steps=50)
    assert (full["t-yolo"], full["no-mosaic"]) == ((2688, 2, "yolov8m", 70, None), (1920, 4, "yolov8m", 70, None))
    assert (small["t-yolo"], small["no-mosaic"]) == ((192, 4, "yolov8n", None, 50), (128, 8, "yolov8n", None, 50))
    assert small["mote"] == (None, None, None, None, 50)
    assert [trial.settings["size"] for trial in design("resolution", size=320, seeds=1).trials()] == [320, 384, 448]


def test_a_grid_is_crossed_with_the_variants_and_run_seed_by_seed(design):
    study = "\ufeffVariants: [T-Yolo, mote]\r\ngrid:\r\n  learning_rate: [1e-3, 0.0010001]\r\nseeds: 2\r\n"
    trials = design(study, set=["validation_sites=[a, b]"]).trials()
    assert [(t.variant, t.settings["learning_rate"], t.seed) for t in trials] == [
        (variant, rate, seed) for seed in (0, 1) for variant in ("t-yolo", "mote") for rate in (0.001, 0.0010001)
    ]
    assert (len({trial.name for trial in trials}), trials[0].settings["validation_sites"]) == (8, ["a", "b"])


@pytest.mark.parametrize(
    ("study", "flags", "message"),
    [
        ("variants: [t-yol]", {}, "mine, t-yol: there is no variant 't-yol'"),
        ("variants: [mote]\nseed: 3", {}, "mine.yaml: seed: there is no such setting"),
        ("variants: [mote]\nsettings: {sise: 96}", {}, "mine, mote: sise: there is no such setting"),
        ("variants: [mote]\ngrid: {seed: [1, 2]}", {}, "seed is not a setting of a trial. Use seeds"),
        ("variants: [mote]\ngrid: {loader: [whole]}", {}, "loader is a setting of the yolo family"),
        ("variants: [t-yolo]\ngrid: {size: [64, 80]}", {}, "t-yolo size=80: size must be a multiple of 32"),
        ("variants: [mote]\ngrid: {batch: [2, 2]}", {}, "two arms have the same name"),
        ("variants: {../up: {variant: mote}}", {}, "a name has up to 60 letters"),
        ("variants: [mote]\nsearch: {trials: 2, space: {batch: {low: 9, high: 4}}}", {}, "low must be under high"),
        ("variants: [mote]\nsearch: {trials: 2, space: {final_rate: {low: 0, high: 4}}}", {}, "final_rate: Input"),
        ("variants: [mote]\nsearch: {trials: 2, space: {size: {low: 32, high: 96}}}", {}, "size takes a list"),
        (f"variants: [mote]\ngrid: {{batch: {list(range(2, 99))}}}\nseeds: 99", {}, "at most 2000 trials"),
        ("variants: [mote]", {"trial_workers": 3}, "a batch of 32 cannot be divided among 3 workers"),
        ("variants: [mote]", {"data": ["absent"]}, "absent: no such file or folder"),
        ("variants: [mote]", {"out": "s3://me:hunter2@bucket/a"}, r"s3://me:\*\*\*@bucket/a: leave the keys out"),
        ("variants: [mote]", {"metrics": "0.0.0.0:9464"}, "need a token"),
        ("variants: [mote]", {"address": "ray://head:10001"}, "address: give auto, or the head's HOST:PORT"),
        ("mixing", {}, "needs --data at least twice"),
        ("ablation", {"only": ["t-yolo,yolo"]}, "--only names yolo, but ablation has: t-yolo, "),
        ("ablation", {"trials": 5}, "are for a search"),
    ],
)
def test_a_bad_study_is_refused_before_anything_starts(design, study, flags, message):
    with pytest.raises(MotewatchError, match=message):
        check(design(study, **flags))


def test_a_study_with_nothing_to_score_on_is_refused(design, tmp_path, clip):
    with pytest.raises(MotewatchError, match="no labelled object is set aside"):
        survey(design("variants: [mote]", data=[str(labelled(tmp_path / "a", clip, "a"))]).trials())


def test_mixing_is_scored_on_own_sites_that_no_arm_trains_on(design, tmp_path, clip):
    data = [str(labelled(tmp_path / name, clip, sites)) for name, sites in {"own": "ab", "public": "bcd"}.items()]
    mixes = {}
    for trial in design("mixing", data=data, seeds=1).trials():
        mix = mix_of(trial.model_copy(update={"public_frames": 100}), settings_of(trial, tmp_path))
        assert [clip.source.parent.name + clip.site for clip in mix.validation] == ["ownb"]
        mixes[trial.arm] = [(part.weight, {clip.site: len(clip.known) for clip in part.clips}) for part in mix.parts]
    own, public = {"a": 120}, {"c": 50, "d": 50}
    assert mixes == {"own": [(1, own)], "public": [(1, public)], "mixed": [(0.8, own), (0.2, public)]}


@given(st.lists(st.integers(1, 40), min_size=8, max_size=12), st.integers(2, 8))
def test_workers_share_out_every_labelled_frame_once(lengths, size):
    clips = [Clip(str(at), None, Timeline.of_frames([]), length=length) for at, length in enumerate(lengths)]
    shares = [Crew(rank, size).part_of(Part(1, clips)).clips for rank in range(size)]
    frames = sorted((int(clip.name), frame) for share in shares for clip in share for frame in clip.known)
    assert frames == [(at, frame) for at, length in enumerate(lengths) for frame in range(length)]


def test_only_unfinished_trials_are_due_again_and_other_settings_are_refused(design, tmp_path):
    study = "variants:\n  mote: {}\n  t-yolo: {learning_rate: %s}\nseeds: 2"
    ledger, (first, second, third, _) = sitting(design(study % 1000))
    for record in (finished(first, 0.5), second.but(state="failed", error="blew up"), third.but(state="running")):
        ledger.update(record)
    stale = save(tmp_path, "out/trials/t-yolo-0/last.safetensors", "")
    _, records = sitting(design(study % 0.001, seeds=3))
    assert ([record.settled for record in records], stale.exists()) == ([True] + [False] * 5, False)
    with pytest.raises(MotewatchError, match="holds a trial mote-0 whose max_steps is the default, not 7"):
        sitting(design(study % 0.001, max_steps=7))
    with pytest.raises(MotewatchError, match="holds the study mine, not ablation"):
        sitting(design("ablation"))


def test_a_trial_that_was_too_slow_is_due_once_the_limit_allows_it(design):
    def entered(limit_ms):
        search = design("search", latency_ms=limit_ms)
        (ledger := Ledger(search)).open()
        return ledger, ledger.enter([Explorer(search).draw("trial-001")])[0]

    ledger, record = entered(10)
    ledger.update(record.but(state="too_slow", latency_ms=50))
    assert (entered(49)[1].state, entered(51)[1].state) == ("too_slow", "waiting")


def test_a_search_draws_an_earlier_trial_again_and_learns_to_avoid_what_is_too_slow(design):
    explorer, trials = Explorer(search := design("search")), []
    for number in range(40):
        trials.append(trial := explorer.draw(str(number)))
        slow = Record(trial=trial, state="too_slow", latency_ms=900)
        explorer.tell(slow if trial.variant == "t-yolo" else finished(Record(trial=trial), 0.01))
    assert np.mean([trial.variant == "mote" for trial in trials[20:]]) > 0.7
    again = Explorer(search, len(trials))
    assert [again.draw(trial.name, trial.drawn) for trial in trials[:12]] == trials[:12]


def test_the_report_ranks_arms_over_seeds_and_keeps_text_as_text(design, tmp_path, browser):
    ledger, records = sitting(design("ablation", only=["t-yolo,crop-mosaic,singleframe,mote"]))
    aps = {"t-yolo": (0.7, 0.8, 0.9), "crop-mosaic": (0.7, 0.75, 0.8), "singleframe": (0.2, 0.25, 0.3)}
    for record in records:
        failed = record.but(state="failed", error="=<b>1</b>")
        arm, seed = record.trial.arm, record.trial.seed
        ledger.update(finished(record, aps[arm][seed], "<i>sky") if arm in aps else failed)
    Publisher().publish(ledger, None)
    with browser.new_page() as page:
        page.goto((tmp_path / "out/report.html").as_uri())
        rows = [" ".join(row.split()) for row in page.locator("#standings tr").all_inner_texts()[1:]]
        assert (page.locator("i, #trials b").count(), page.locator("#latency circle").count()) == (0, 3)
    assert re.match(r"t-yolo 3 0.800 ± 0.100 .* 0.839 90", rows[0])
    assert re.match(r"crop-mosaic 3 0.750 ± 0.050 open .* 0.837", rows[1])
    assert re.match(r"singleframe 3 0.250 ± 0.050 behind .* 0.583", rows[2])
    table = list(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))
    assert (len(table), table[0]["ap/<i>sky"], table[3]["error"]) == (12, "0.7", "'=<b>1</b>")


def test_one_seed_settles_no_order():
    assert not Spread((0.9,)).differs_from(Spread((0.1, 0.11)))


@given(st.lists(st.floats(0, 1), min_size=1), st.lists(st.floats(0.01, 1e6), min_size=1))
def test_an_axis_holds_its_values(scores, latencies):
    for axis, values in ((Axis.linear(scores), scores), (Axis.logarithmic(latencies), latencies)):
        assert 0 <= axis.at(min(values)) <= axis.at(max(values)) <= 100
        assert 2 <= len(axis.ticks) <= 12
