"""`seedcube predict`: a label for each seed, and a report on the lot."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from seedcube.errors import SeedcubeError, listing, suggest
from seedcube.files import write_csv, write_json
from seedcube.folders import FORMAT, check_free, output_folder
from seedcube.reports.lots import Lot, lot_sections
from seedcube.reports.page import write_page
from seedcube.seeds.seedset import SeedSet
from seedcube.workflows.classifier import Classifier, load_model
from seedcube.workflows.config import Config, configure, input_paths, out_path

if TYPE_CHECKING:
    from seedcube.evaluation.lots import Purity

FILES = ["predictions.csv", "lot.json", "report.html"]
FOREIGN = 4  # times the threshold: far past any false alarm
MANY_UNKNOWN = 0.2


@dataclass(frozen=True)
class PredictResult:
    out: Path
    lot: Lot
    failed: bool  # some scans could not be read; a lot that fails its minimum is a result like any other

    @property
    def predictions(self) -> pd.DataFrame:
        return self.lot.predictions

    @property
    def report(self) -> Path:
        return self.out / "report.html"

    def summary(self) -> str:
        lot = self.lot
        counts = lot.counts()
        named = [f"{name} {count:,}" for name, count in counts[counts > 0].sort_values(ascending=False).items()]
        lines = [f"{len(lot.predictions):,} seeds: {listing(named, 6) or 'none recognised'}; {lot.unknown:,} unknown."]
        lines += filter(None, [lot.purity_sentence(), lot.verdict_sentence()])
        lines += [f"Warning: {text}" for text in lot.warnings] + [f"Note: {text}" for text in lot.notes]
        return "\n".join([*lines, f"Labels: {self.out / 'predictions.csv'}", f"Report: {self.report}"])


def predict(data: Any = None, **options: Any) -> PredictResult:
    """Label the seeds in scans, photos, a table or a SeedSet with `model=`, and write a report on the lot to `out`.

    The options are those of `seedcube predict --help`. To label seeds without writing files, use `load_model`.
    """
    return run(configure("predict", **options) | ({} if data is None else {"data": _path_as_text(data)}))


def run(config: Config) -> PredictResult:
    model = config["model"] if isinstance(config["model"], Classifier) else load_model(config["model"])
    declared = _declared(config, model)
    out, inputs = out_path(config, "predict"), [*input_paths(config), model.name]
    check_free(out, FILES, config["overwrite"], inputs)
    seeds = model.read_config(config | {"skip_bad": True})
    name = Path(config["data"]).resolve().name if isinstance(config["data"], str) else "the data"
    if not len(seeds):
        raise SeedcubeError(" ".join([f"No seeds were found in {name}.", *seeds.skipped, "Try `seedcube inspect`."]))
    predictions = model.table(seeds, model.score(seeds))
    purity = None if declared is None else _purity(model, predictions, declared, config["minimum"])
    warnings = _warnings(model, seeds, predictions, declared)
    lot = Lot(predictions, model.metadata.classes, declared, purity, warnings, seeds.notes)
    with output_folder(out, "prediction", FILES, overwrite=config["overwrite"], inputs=inputs) as folder:
        write_csv(folder / "predictions.csv", predictions.round({"confidence": 4, "novelty": 3, "y": 1, "x": 1}))
        facts = {"format": FORMAT, "seeds": len(seeds), "counts": lot.counts().to_dict(), "unknown": lot.unknown}
        judged = {"declared": declared, "purity": purity and asdict(purity), "warnings": warnings}
        write_json(folder / "lot.json", facts | judged)
        subtitle = f"Model: {'/'.join(Path(model.name).parts[-2:])}"
        sections = lot_sections(lot, seeds.trays, model.metadata.evaluation)
        write_page(folder / "report.html", f"Seed lot: {name}", subtitle, sections)
    return PredictResult(out, lot, failed=bool(seeds.skipped))


def _path_as_text(data: Any) -> Any:
    return str(Path(data).expanduser()) if isinstance(data, str | Path) else data


def _declared(config: Config, model: Classifier) -> str | None:
    """The declared class as the model spells it."""
    minimum, classes = config["minimum"], model.metadata.classes
    if minimum is not None and (not isinstance(minimum, float) or not 0 < minimum < 1):
        raise SeedcubeError(f"minimum={minimum} must be a fraction between 0 and 1, such as 0.96.")
    if config["declared"] is None:
        if minimum is not None:
            raise SeedcubeError(f"minimum= needs the lot's class. Add declared=, one of {listing(classes, 10)}.")
        return None
    wanted = str(config["declared"]).strip()
    matches = [wanted] if wanted in classes else [name for name in classes if name.casefold() == wanted.casefold()]
    if len(matches) != 1:
        raise SeedcubeError(f"declared={wanted} is not a class of {model.name}. {suggest(wanted, classes)}")
    return matches[0]


def _purity(model: Classifier, predictions: pd.DataFrame, declared: str, minimum: float | None) -> Purity:
    from seedcube.evaluation.lots import assess_purity, effective_confusion  # SciPy is slow to start

    return assess_purity(
        pd.Index(model.classes).get_indexer(predictions["predicted"]),
        model.metadata.classes.index(declared),
        effective_confusion(model.metadata.confusion, model.metadata.evaluation),
        minimum,
        unknown=predictions["unknown"],
        foreign=~(predictions["novelty"] <= FOREIGN),
    )


def _warnings(model: Classifier, seeds: SeedSet, predictions: pd.DataFrame, declared: str | None) -> list[str]:
    warnings = [f"Left out of this result: {message}" for message in seeds.skipped]
    tested = model.metadata.evaluation.get("new_scans_tested", True)
    by_scan = predictions.groupby("scan", sort=False)["unknown"].agg(["mean", "sum"])
    if len(strange := by_scan[(by_scan["mean"] > MANY_UNKNOWN) & (by_scan["sum"] >= 5)]):
        shares = listing(f"{share:.0%} of {scan or 'the seeds'}" for scan, share in strange["mean"].items())
        warnings.append(
            f"Many seeds are unknown: {shares}, where about 5% is usual. They may be of another variety or species, "
            "or the instrument may have drifted: check the lamp and the white reference."
            + " The model has not learned how scans differ: train it on several of each class."
            * (not tested)
        )
    if declared is not None:
        if not np.sum(model.metadata.confusion[model.metadata.classes.index(declared)]):
            warnings.append(f"No seed of {declared} was held out in training, so its error rate is not known.")
        if not tested:
            warnings.append("The model was never tested on new scans, so it may err more than the interval allows for.")
    return warnings
