"""After the trials: each arm's latency, and the winner's model. These run on a node."""

from motewatch_trainer.training.run import MODEL
from motewatch_trainer.training.weights import BEST, read_weights
from motewatch_trainer.tuning.latency import latency_of, latency_of_network
from motewatch_trainer.tuning.records import TRIALS, Trial
from motewatch_trainer.tuning.terms import Terms
from motewatch_trainer.tuning.work import Work


def timed(trial: Trial, terms: Terms) -> float:
    with (terms.out / TRIALS / trial.name).mirrored() as (folder, _):
        best = read_weights(folder / BEST)
        return latency_of_network(best.network(), best.blueprint, terms.latency_wh)


def exported(trial: Trial, terms: Terms) -> float:
    """Leaves its folder as `train` would, with a model whose threshold is chosen. Returns its latency."""
    with Work(terms).opened(trial) as (run, _):
        if not (path := run.plan.settings.out / MODEL).exists():
            run.finish(trial.frames)
        return latency_of(path, terms.latency_wh)
