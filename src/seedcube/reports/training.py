"""The sections of a training report that every model shares."""

import numpy as np
import pandas as pd

from seedcube.evaluation.results import Evaluation
from seedcube.reports.drawing import AXIS_TITLES, canvas
from seedcube.reports.page import Block, Notice, Picture, Section, Stat, Stats, Table, shortened
from seedcube.seeds.seedset import SeedSet

SURE = 0.9
MOST_CLASSES_DRAWN = 60
MOST_SPECTRA_DRAWN = 10


def headline_section(evaluation: Evaluation, remarks: list[str]) -> Section:
    test = evaluation.test
    interval = "95% interval {:.1%} to {:.1%}".format(*test["interval"]) if test["interval"] else "no interval"
    stats = [
        Stat(f"Accuracy on {evaluation.held_out}", f"{test['accuracy']:.1%}", interval),
        Stat("Always guessing the commonest class", f"{test['commonest_class_rate']:.1%}"),
        Stat("Macro F1", f"{test['f1']:.3f}", f"kappa {test['kappa']:.3f}; {test['errors']:,} wrong"),
    ]
    if evaluation.random_split_accuracy is not None:
        flattering = f"{evaluation.random_split_accuracy:.1%}"
        stats.insert(1, Stat("On a random split of seeds", flattering, "mixes scans, so do not quote it"))
    warnings = [Notice(text, "warning") for text in evaluation.warnings]
    return Section("", [*warnings, Stats(stats), *(Notice(text) for text in [*evaluation.notes, *remarks])])


def result_sections(evaluation: Evaluation) -> list[Section]:
    return [
        Section("Classes", _class_blocks(evaluation)),
        *_scan_section(evaluation),
        Section("Seeds that look mislabelled", _mislabelled_blocks(evaluation.predictions)),
    ]


def data_section(seeds: SeedSet, evaluation: Evaluation) -> Section:
    first, last = seeds.wavelengths[seeds.usable][[0, -1]]
    span = "" if seeds.unit == "band" else f", from {first:g} to {last:g} {seeds.unit}"
    blocks: list[Block] = [
        f"{len(seeds):,} seeds of {len(set(seeds.labels))} classes. "
        f"{seeds.usable.sum()} of {len(seeds.usable)} bands are usable{span}."
    ]
    if (background := evaluation.background) and not background.predicts_class:
        blocks.append(
            f"A classifier given only the background scored {background.accuracy:.0%}, "
            f"which this many scans cannot tell from chance ({background.chance:.0%})."
        )
    if seeds.source != "photo":
        blocks.append(_mean_spectra(seeds))
    return Section("Data", blocks)


def confusion_picture(confusion: np.ndarray, classes: list[str]) -> Picture:
    side = float(np.clip(2.2 + 0.27 * len(classes), 3.6, 9))
    size = 10 if len(classes) <= 8 else 8 if len(classes) <= 30 else 5
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    names = [shortened(name) for name in classes]
    with canvas(side + 0.3, side) as drawing:
        axes = drawing.figure.add_subplot(xlabel="Predicted", ylabel="Label")
        axes.imshow(shares, cmap="Greens", vmin=0, vmax=1, interpolation="none")
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", fontsize=size)
        axes.set_yticks(range(len(names)), names, fontsize=size)
        for row, column in zip(*np.nonzero(confusion), strict=True):
            colour = "white" if shares[row, column] > 0.55 else "black"
            count = str(confusion[row, column])
            axes.text(column, row, count, ha="center", va="center", color=colour, fontsize=size, in_layout=False)
        return drawing.picture("Confusion matrix of the held-out seeds, shaded by share of each label.")


def _class_blocks(evaluation: Evaluation) -> list[Block]:
    test = evaluation.test
    classes, confusion = np.array(test["classes"]), np.array(test["confusion"])
    sizes, scores = confusion.sum(axis=1), test["per_class"]
    each = pd.DataFrame(
        {
            "Class": classes,
            "Seeds": sizes,
            "Recall": np.where(sizes > 0, scores["recall"], np.nan),
            "Precision": np.where(confusion.sum(axis=0) > 0, scores["precision"], np.nan),
            "F1": np.where(sizes > 0, scores["f1"], np.nan),
        }
    )
    blocks: list[Block] = [Table(each, "Held-out seeds by class.", ["Recall", "Precision", "F1"], most=len(each))]
    if len(classes) <= MOST_CLASSES_DRAWN:
        blocks.append(confusion_picture(confusion, test["classes"]))
    true, called = np.nonzero(confusion - np.diag(confusion.diagonal()))
    if len(true):
        counts = confusion[true, called]
        pairs = {"Label": classes[true], "Taken for": classes[called], "Seeds": counts, "Share": counts / sizes[true]}
        blocks.append(Table(pd.DataFrame(pairs).nlargest(10, "Seeds"), "The most confused pairs.", ["Share"]))
    blocks.append(
        f"Stated confidence differs from accuracy by {100 * test['calibration_error']:.1f} points on average."
    )
    return blocks


def _scan_section(evaluation: Evaluation) -> list[Section]:
    table = evaluation.predictions.assign(right=lambda rows: rows["label"] == rows["predicted"])
    key = "scan" if (table["scan"] != "").any() else "group"
    if table[key].nunique() > len(table) / 2:
        return []
    scans = table.groupby(key).agg(
        Classes=("label", lambda labels: labels.iloc[0] if labels.nunique() == 1 else f"{labels.nunique()} classes"),
        Seeds=("right", "size"),
        Accuracy=("right", "mean"),
    )
    rows = scans.sort_values("Accuracy", kind="stable").rename_axis(key.title()).reset_index()
    return [Section(f"Accuracy per {key}", [Table(rows, "The worst comes first.", ["Accuracy"])])]


def _mislabelled_blocks(predictions: pd.DataFrame) -> list[Block]:
    doubted = predictions[(predictions["label"] != predictions["predicted"]) & (predictions["confidence"] >= SURE)]
    if doubted.empty:
        return [f"No held-out seed was given another class with a confidence of {SURE:.0%} or more."]
    rows = doubted.sort_values("confidence", ascending=False)[["seed_id", "label", "predicted", "confidence"]]
    caption = (
        "The model is sure of another class for these held-out seeds. Check them against your records; "
        "removing them only because they are listed would flatter the accuracy."
    )
    return [Table(rows.set_axis(["Seed", "Label", "Predicted", "Confidence"], axis=1), caption, ["Confidence"], 25)]


def _mean_spectra(seeds: SeedSet) -> Picture:
    means = pd.DataFrame(seeds.spectra, copy=False).groupby(seeds.labels).mean()
    with canvas() as drawing:
        axes = drawing.figure.add_subplot(xlabel=AXIS_TITLES[seeds.unit])
        axes.set_ylabel("Reflectance" if seeds.source == "scan" else "Value")
        lines = axes.plot(seeds.wavelengths, np.where(seeds.usable, means, np.nan).T, linewidth=1.2)
        if len(means) <= MOST_SPECTRA_DRAWN:
            drawing.figure.legend(lines, map(shortened, means.index), loc="outside right upper")
        return drawing.picture("The mean spectrum of each class.")
