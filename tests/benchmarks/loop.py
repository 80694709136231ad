"""Find similar, the light head and the queue: `python -m tests.benchmarks.loop [PART...] [--study DIR]`.

`review` and `missed` are simulations on the composed lymph cohort. They use the light head on cached ImageNet
resnet18 features, which have seen no outline, and take their answers from the cohort's truth.csv.
"""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np
import shapely

from histoview.detector.corrections import BENIGN, TUMOR, UNSAID
from histoview.metrics.measures import auc
from histoview.study.study import Study
from histoview.workflows.active_learning.preview import Known, Preview
from histoview.workflows.active_learning.queue import next_places
from histoview.workflows.search.index import Index, encode_slides, sources
from histoview.workflows.search.similar import search
from tests.benchmarks.harness import lymph_detector, print_header, print_row

SEEDS = range(5)
CORRECTIONS, AT_A_TIME = 200, 10
PLACES = 50


def indexed(study, source):
    """The index, and for each of its rows whether the patch is tumour."""
    index = Index.of(source, list(encode_slides(source, study.cases).results.values()))
    with (study.cases[0].path.parents[1] / "truth.csv").open() as file:
        tumor = {(row["slide"], int(row["x"]), int(row["y"])) for row in csv.DictReader(file) if row["tumor"] == "1"}
    return index, np.array([index.square(row)[:3] in tumor for row in range(len(index.vectors))])


def general(study):
    return sources(study)[-1]


def rows_of(index, names):
    return np.concatenate([np.arange(len(index.vectors))[index.rows(name)] for name in names])


def names_in(study, *splits):
    return [case.name for case in study.cases_in(*splits)]


def spread_of(values):
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"


def similar(study, judged):
    print_header("Features", "Tumour among 20 nearest, other slides", "Training slides only", "By chance", "Queries")
    learnt = set(names_in(study, "train", "held-out")) - set(names_in(study, judged))
    for source in (sources(study)[0], general(study)):
        index, truth = indexed(study, source)
        row_at = {index.square(row)[:3]: row for row in range(len(truth))}
        anywhere, training = [], []
        for row in (row for row in rows_of(index, names_in(study, judged)) if truth[row]):
            name, x, y, _ = index.square(row)
            found = search(index, name, shapely.Point(x, y))
            anywhere += [truth[row_at[match.slide, match.x, match.y]] for match in found.matches]
            among = rows_of(index, learnt)
            training += list(truth[among[np.argsort(-(index.vectors[among] @ found.query))[:20]]])
        shares = (f"{np.mean(each):.1%}" for each in (anywhere, training, truth))
        print_row("trained detector" if source.model else source.name, *shares, len(anywhere) // 20)


def known_from(index, study, judged, outlined, corrected, labelled):
    apart = set(names_in(study, "test", judged))
    tumor = {case.name: case.record.label == "tumor" if labelled else None for case in study.cases}
    return {
        name: Known(outlined[index.rows(name)], corrected[index.rows(name)], None, name in apart, tumor[name])
        for name in index.numbers
    }


def review(study, judged):
    """Three tumour slides are outlined, and nothing is known of the others, not even their labels."""
    index, truth = indexed(study, general(study))
    answers = np.where(truth, TUMOR, BENIGN).astype(np.int8)
    training = [name for name in names_in(study, "train", "held-out") if study.splits[name] != judged]
    tested = names_in(study, judged)

    def run(seed, choose, total):
        rng = np.random.default_rng(seed)
        first = rng.choice([name for name in training if truth[index.rows(name)].any()], 3, replace=False)
        outlined, corrected = np.full((2, len(truth)), UNSAID, np.int8)
        outlined[rows_of(index, first)] = answers[rows_of(index, first)]
        pool = rows_of(index, [name for name in training if name not in first])
        for _ in range(total // AT_A_TIME):
            preview = Preview(index, known_from(index, study, judged, outlined, corrected, False))
            rows = choose(preview, pool[corrected[pool] == UNSAID], rng)
            corrected[rows] = answers[rows]
        known = known_from(index, study, judged, outlined, corrected, False)
        preview = Preview(index, known)
        return auc(truth[rows_of(index, tested)], np.concatenate([preview.odds(name) for name in tested]))

    def queued(preview, pool, rng):
        return [place.row for place in next_places(preview, AT_A_TIME)]

    def at_random(preview, pool, rng):
        return rng.choice(pool, AT_A_TIME, replace=False)

    print_header("Simulated review", f"Patch AUC, {judged} slides", "Each seed")
    ways = {"no corrections": (None, 0), "200 at random": (at_random, CORRECTIONS), "200 queued": (queued, CORRECTIONS)}
    for title, way in ways.items():
        scores = [run(seed, *way) for seed in SEEDS]
        print_row(title, spread_of(scores), " ".join(f"{score:.3f}" for score in scores))


def lesions_of(index, truth, names):
    """The rows of each group of tumour patches that touch."""
    for name in names:
        slide, rows = index.slide(name), index.rows(name)
        picture = (slide.grid.raster(slide.cells, truth[rows]) > 0).astype(np.uint8)
        count, labels = cv2.connectedComponents(picture, connectivity=8)
        yield from (rows.start + np.flatnonzero(labels.flat[slide.cells] == number) for number in range(1, count))


def missed(study, judged):
    """The head is fitted on the remaining outlines, taken as complete. No answers are given meanwhile."""
    index, truth = indexed(study, general(study))
    training = names_in(study, "train", "held-out")
    lesions = list(lesions_of(index, truth, training))
    found = {"the queue": [], "the queue, slide labels hidden": [], "random places": []}
    for seed in SEEDS if judged == "test" else range(100, 110):
        rng = np.random.default_rng(seed)
        removed = [lesions[number] for number in rng.choice(len(lesions), round(len(lesions) / 5), replace=False)]
        outlined = np.where(truth, TUMOR, BENIGN).astype(np.int8)
        outlined[np.concatenate(removed)] = BENIGN
        partitioned = outlined.copy()
        for rows in map(index.rows, training):
            if truth[rows].any() and TUMOR not in outlined[rows]:
                partitioned[rows] = UNSAID  # as the partition has it: a tumour slide with no outlines gives no patches
        blank, pool = np.full(len(truth), UNSAID, np.int8), rows_of(index, training)
        offered = [
            [place.row for place in next_places(Preview(index, known_from(index, study, "test", *given)), PLACES)]
            for given in ((partitioned, blank, True), (outlined, blank, False))
        ]
        offered.append(rng.choice(pool[outlined[pool] != TUMOR], PLACES, replace=False))
        for counts, rows in zip(found.values(), offered, strict=True):
            counts.append(sum(np.isin(lesion, rows).any() for lesion in removed))
    print_header(
        f"Simulation: {len(removed)} of {len(lesions)} lesions not outlined", f"Found in {PLACES}", "Each seed"
    )
    for title, counts in found.items():
        print_row(title, f"{np.mean(counts) / len(removed):.0%}", " ".join(map(str, counts)))


def speed(study, judged):
    from tests.benchmarks.loop_window import measure

    measure()


def main():
    parts = {part.__name__: part for part in (similar, review, missed, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--study", type=Path, help="a study of the lymph cohort that holds a trained detector")
    parser.add_argument("--tuning", action="store_true", help="judge on validation slides and other seeds, not on test")
    given = parser.parse_args()
    study = Study.open(given.study or lymph_detector().with_suffix(".study")) if given.parts != ["speed"] else None
    for name in given.parts:
        parts[name](study, "held-out" if given.tuning else "test")


if __name__ == "__main__":
    main()
