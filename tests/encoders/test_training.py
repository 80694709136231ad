import numpy as np
import pytest
import torch

from histoview.encoders import augment
from histoview.encoders.compute import Compute
from histoview.encoders.network import Network, shortened
from histoview.encoders.runtime import load_runtime
from histoview.encoders.schedule import Schedule
from histoview.encoders.training import TrainingTask, train
from histoview.errors import Cancelled, HistoviewError
from histoview.jobs.progress import Epoch, Progress
from histoview.metrics.measures import auc
from histoview.models.encoder_choice import load_encoder
from tests.support.encoders import save_as_model, tiny_encoder

SCHEDULE = Schedule(batch=16, learning_rate=3e-3, frozen=("conv1", "bn1"))


def task(loss=torch.nn.functional.cross_entropy):
    targets = np.arange(96) % 2
    pixels = np.random.default_rng(0).integers(0, 120, (96, 32, 32, 3)) * (1 + targets[:, None, None, None])

    def score(logits, truth):
        return auc(truth == 1, logits[:, 1] - logits[:, 0])

    return TrainingTask(
        "Test", pixels.astype(np.uint8), targets, [np.arange(64)] * 4, 2, loss, np.arange(64, 96), score
    )


def test_it_learns_on_the_best_device_and_leaves_frozen_parts_alone():
    start = tiny_encoder()
    result = train(start, task(), SCHEDULE, seed=0, device=Compute().resolved_device())
    changed = {name for name, array in result.encoder.weights.items() if not np.array_equal(array, start.weights[name])}
    assert result.curve[-1].score > 0.95
    assert changed and not any(name.startswith(SCHEDULE.frozen) for name in changed)


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    def run(**options):
        return train(tiny_encoder(), task(), SCHEDULE, seed=0, device="cpu", **options)

    events = []
    with pytest.raises(Cancelled):
        stop = Progress(events.append, lambda: sum(isinstance(event, Epoch) for event in events) == 2)
        run(checkpoint=tmp_path / "state", progress=stop)
    resumed, unbroken = run(checkpoint=tmp_path / "state"), run()
    assert (resumed.encoder.key, resumed.curve) == (unbroken.encoder.key, unbroken.curve)


def test_a_shortened_encoder_keeps_its_first_stages_and_survives_its_file(tmp_path):
    whole, pixels = tiny_encoder(), task().pixels[:2]
    save_as_model(shortened(whole, ["layer4", "absent"]), tmp_path / "short.hvm")
    short = load_encoder(tmp_path / "short.hvm")
    network = Network(whole).eval()
    network.body.layer4 = torch.nn.Identity()
    expected = network(torch.from_numpy(pixels)).detach()
    assert (short.card.without, short.card.dimensions) == (("layer4",), 16)
    np.testing.assert_allclose(load_runtime(short, 32, Compute(precision="float32"))(pixels), expected, atol=1e-3)


def test_a_loss_that_is_not_finite_stops_it():
    with pytest.raises(HistoviewError, match="diverged"):
        train(tiny_encoder(), task(lambda logits, _: logits.sum() * torch.nan), SCHEDULE, seed=0, device="cpu")


def test_augmentation_gives_all_eight_symmetries_and_no_stain_change_at_zero():
    pixels = torch.from_numpy(task().pixels[:1]).expand(8, -1, -1, -1)
    assert len(augment.turned(pixels).unique(dim=0)) == 8
    np.testing.assert_allclose(augment.restained(pixels, 0, np.random.default_rng(0)), pixels, atol=0.01)
