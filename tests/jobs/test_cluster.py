import os
import signal

import numpy as np
import pytest

from histoview.encoders.compute import Compute
from histoview.errors import HistoviewError
from histoview.jobs.progress import Progress, Tick
from histoview.workflows.patching.embed import embed
from histoview.workflows.patching.sample import sample_study
from histoview.workflows.prediction.predict import predict
from tests.support.cohort import SPEC, make_study

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(stand_ins):
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


def test_two_spawned_workers_give_the_local_sample(cluster, study, cohort, tmp_path):
    there = sample_study(study, compute=Compute(scheduler=cluster.scheduler_address))
    here = sample_study(make_study(tmp_path / "local", cohort))
    np.testing.assert_array_equal([there.sampled, there.z], [here.sampled, here.z])


def test_killing_a_worker_mid_run_loses_nothing(cluster, trained, tmp_path):
    victims = [next(iter(cluster.workers.values())).pid]

    def kill_one(event):
        if isinstance(event, Tick) and event.done and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    slides, compute = [*trained.study.cases, tmp_path / "gone.tif"], Compute(scheduler=cluster.scheduler_address)
    there = predict(trained.model, slides, tmp_path / "there", compute=compute, progress=Progress(kill_one))
    assert not victims
    assert there == predict(trained.model, slides, tmp_path / "here")
    for table in (tmp_path / "here").glob("*.csv"):
        assert table.read_bytes() == (tmp_path / "there" / table.name).read_bytes()


def test_an_address_that_is_no_scheduler_is_named(cohort, tmp_path):
    with pytest.raises(HistoviewError, match="No Dask scheduler answers at nonsense://here"):
        embed([cohort / "slides"], tmp_path, patches=SPEC, compute=Compute(scheduler="nonsense://here"))
