"""FocAtt-MIL's training beside the plain loop, as whole processes, and a heatmap from cached features.

The bags are synthetic: 1,024 correlated features a patch, and in every second bag a mark on 1 to 10% of the patches.
"""

import argparse
import csv
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

from tests.benchmarks.harness import histoview, print_header, print_row, python

DIMENSIONS, TRAINING, TESTS, HEATMAP = 1024, 60, 20, 20_000


def write_cohort(folder, patches):
    from histoview.files import write_csv
    from tests.support.bags import write_bag

    rng, rows = np.random.default_rng(0), []
    mixing, mark = rng.normal(size=(64, DIMENSIONS)).astype(np.float32), 0.6 * rng.normal(size=64).astype(np.float32)
    for number in range(TRAINING + TESTS):
        size = int(patches * rng.uniform(0.3, 1.7))
        causes = rng.standard_normal((size, 64), np.float32)
        causes[: number % 2 * int(size * rng.uniform(0.01, 0.1) + 1)] += mark
        features = causes @ mixing + 4 * rng.standard_normal((size, DIMENSIONS), np.float32)
        write_bag(folder / "features" / f"{number}.h5", features)
        rows.append((number, number % 2, "train" if number < TRAINING else "test"))
    write_csv(folder / "labels.csv", ("slide", "label", "split"), rows)


def plain_loop(folder, epochs):
    """One network of the default width, one bag a step, eager, every bag in memory. Prints its test accuracy."""
    import torch
    from torch import nn

    def read(number):
        with h5py.File(folder / "features" / f"{number}.h5") as file:
            return torch.from_numpy(file["features"][:])

    torch.manual_seed(0)
    bags = list(map(read, range(TRAINING + TESTS)))
    spread, mean = torch.std_mean(torch.cat([bag[:200] for bag in bags[:TRAINING]]), 0)
    bags = [bag.sub_(mean).div_(spread) for bag in bags]
    predict = nn.Sequential(nn.Linear(DIMENSIONS, 64), nn.ReLU(), nn.Linear(64, 2), nn.LogSoftmax(1))
    theta, transform = nn.Sequential(nn.Linear(DIMENSIONS, 64), nn.ReLU()), nn.Linear(DIMENSIONS, 64)
    shift, attend = nn.Linear(64, 64), nn.Sequential(nn.Tanh(), nn.Linear(64, 1), nn.LogSigmoid())
    focal = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 2), nn.Softplus())

    def log_y(x):
        context = theta(x).mean(0)
        return (focal(context) * predict(x) + attend(transform(x) + shift(context))).logsumexp(0).log_softmax(0)

    optimiser = torch.optim.AdamW(nn.ModuleList([predict, theta, transform, shift, attend, focal]).parameters(), 5e-4)
    for _ in range(epochs):
        for number in torch.randperm(TRAINING).tolist():
            optimiser.zero_grad()
            (-log_y(bags[number])[number % 2]).backward()
            optimiser.step()
    print(np.mean([log_y(bags[number]).argmax().item() == number % 2 for number in range(TRAINING, len(bags))]))


def heatmap_seconds(model, folder):
    """From a bag in the cache's own form to probabilities and maps, the model's loading included."""
    from histoview.classifier.model import Classifier
    from histoview.encoders.feature_rows import FeatureRows
    from histoview.models.model_file import ModelFile

    np.save(folder / "bag.npy", np.random.default_rng(1).normal(size=(HEATMAP, DIMENSIONS)).astype(np.float16))
    started = time.perf_counter()
    found = Classifier.load(ModelFile(model)).diagnose(FeatureRows(folder / "bag.npy", np.arange(HEATMAP)))
    found.reading.evidence(found.probabilities.argmax())
    return time.perf_counter() - started


def main():
    from histoview.classifier.recipe import RECIPES

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patches", type=int, default=8000, help="in a bag, on average")
    patches, recipe = parser.parse_args().patches, RECIPES["default"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, model, study = Path(scratch), Path(scratch, "model.hvm"), Path(scratch, "study")
        write_cohort(folder, patches)
        histoview("init", study, "--features", folder / "features", "--labels", folder / "labels.csv")
        plain = python("-m", "tests.benchmarks.classifier", "plain", folder, recipe.epochs)
        ours = histoview("train", "classifier", study, "--out", model, "--device", "cpu")
        tests = [folder / "features" / f"{number}.h5" for number in range(TRAINING, TRAINING + TESTS)]
        histoview("predict", model, *tests, "--out", folder / "results")
        rows = csv.DictReader((folder / "results" / "slides.csv").read_text().splitlines())
        accuracy = np.mean([int(row["slide"]) % 2 == int(row["label"]) for row in rows])
        seconds = heatmap_seconds(model, folder)
    print_header("Work", "Baseline", "histoview", "Ratio")
    print_row(
        f"FocAtt-MIL, {TRAINING} bags of about {patches:,} patches",
        f"{plain.seconds:.1f} s, {plain.peak_gib:.1f} GiB, one network, accuracy {float(plain.output):.2f}",
        f"{ours.seconds:.1f} s, {ours.peak_gib:.1f} GiB, {recipe.members} networks, accuracy {accuracy:.2f}",
        f"{plain.seconds / ours.seconds:.1f}x",
    )
    print_row(f"A heatmap of {HEATMAP:,} cached patches", "", f"{seconds:.2f} s", "")


if __name__ == "__main__":
    plain_loop(Path(sys.argv[2]), int(sys.argv[3])) if sys.argv[1:2] == ["plain"] else main()
