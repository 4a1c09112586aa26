"""Cross-validated trials of views and heads: wide with the cheapest head, then deep where that did well."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from seedcube.evaluation.splits import Split, group_units
from seedcube.models.auto.blend import calibrate, independent_seeds, lead, stack
from seedcube.models.auto.heads import Head, KernelShape, Space, Targets, fit_centres, fit_kernel, fit_linear
from seedcube.models.auto.views import Block, Matrix, View, view_name
from seedcube.spectra.whitening import has_repeated_scans

Family = Literal["LDA", "mixture LDA", "kernel ridge", "standard LDA"]
SHRINKAGES = (1e-12, 1e-9, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 10.0)
KERNEL_SHRINKAGES = (1e-6, 1e-4, 1e-2)
KERNEL_SHAPES = (
    KernelShape(0.3, 0.003),
    KernelShape(1.0, 0.5),
    KernelShape(3.0, 0.03, focus=True),
    KernelShape(1.0, 0.01, laplace=True),
)
FIRST_SHAPE = KernelShape()
STANDARD_SHRINKAGE = 1e-7
DRIFT = 100.0
# Between these numbers of independent seeds, a search goes from ranking candidates by luck to ranking them well.
FEW_UNITS, MANY_UNITS = 50, 150
CLEAR_LEAD = 2  # standard errors
KEPT_A_FAMILY = 5
# Inputs beyond the spectrum make a model file harder to use, so each must cut the log loss by a share and a margin.
EXTRAS_SHARE, EXTRAS_MARGIN = 0.1, 0.02


@dataclass(frozen=True)
class Candidate:
    view: View
    drift: float  # the weight given to what varies between scans
    shrinkage: float
    family: Family = "LDA"
    clusters: int = 1
    kernel: KernelShape = FIRST_SHAPE

    def fit(self, space: Space) -> Head:
        if self.family == "kernel ridge":
            return fit_kernel(space, self.shrinkage, self.kernel)
        if self.family == "standard LDA":
            return fit_linear(space, self.shrinkage)
        return fit_centres(space, self.shrinkage, self.clusters)

    def describe(self) -> dict[str, str]:
        settings = ["untuned" if self.family == "standard LDA" else f"shrinkage {self.shrinkage:.0e}"]
        settings += ["ignores scan drift"] * bool(self.drift)
        settings += [f"{self.clusters} clusters a class"] * (self.clusters > 1)
        if self.family == "kernel ridge":
            sharpness, penalty, focus, laplace = self.kernel
            settings += ["Laplace" if laplace else "Gaussian", f"sharpness {sharpness:g}", f"penalty {penalty:g}"]
            settings += ["learned metric"] * focus
        return {"features": view_name(self.view), "classifier": self.family, "settings": ", ".join(settings)}


@dataclass(frozen=True)
class Trial:
    candidate: Candidate
    scores: NDArray[np.float32]  # (validation seeds, classes)
    loss: float


@dataclass(frozen=True)
class Blend:
    """Logits are the weighted sum of the candidates' scores and of the log of the classes' shares."""

    weights: dict[Candidate, float]
    prior_weight: float
    shares: dict[Candidate, float]  # of the spread of the logits
    accuracy: float  # on the validation folds that chose it


class Search:
    """Trials on fixed folds. Past `deadline`, on the monotonic clock, no further batch of them starts."""

    def __init__(
        self,
        features: dict[Block, Matrix],
        targets: Targets,
        groups: NDArray[np.str_],
        folds: list[Split],
        deadline: float,
        pool: Executor,
    ) -> None:
        self.features, self.targets, self.groups, self.folds = features, targets, groups, folds
        self.deadline, self.pool = deadline, pool
        self.validated = np.concatenate([fold.test for fold in folds])
        self.truth = targets[self.validated]
        self.units = group_units(groups, np.arange(len(groups)))
        self.trials: dict[Candidate, Trial] = {}
        self.tried: set[Candidate] = set()
        self.cut_short = False

    def run(self) -> Blend:
        spectral = [block for block in self.features if block.source == "spectra"]
        extras = tuple(block for block in self.features if block.source != "spectra")
        drifts = (DRIFT, 0.0) if has_repeated_scans(self.targets, self.groups) else (0.0,)
        for block in spectral:
            self._linear((block,), drifts)
        useful = self._useful_extras(extras, drifts)
        best = self._best()
        # LDA is blind to how a filter weighs the bands and a kernel is not, so the unfiltered view goes on too.
        plain = replace(best, view=(spectral[0], *useful))
        self._linear(plain.view, [best.drift])
        self._deepen(self._best(view=plain.view))
        if self.units.max() >= FEW_UNITS and best.view != plain.view:
            self._deepen(best)
        blend = self._stacked()
        return blend if self.units.max() >= MANY_UNITS else self._guarded(blend, spectral, useful, drifts[0])

    def _linear(self, view: View, drifts: Sequence[float]) -> None:
        # Shrinkages far below the least variance of the view all give the same model.
        least = min(float(self.features[block].var(axis=0).min()) for block in view)
        distinct = [each for each in SHRINKAGES if each >= min(least / 1000, 1e-3)]
        for drift in drifts:
            self._try(Candidate(view, drift, shrinkage) for shrinkage in distinct)

    def _useful_extras(self, extras: View, drifts: Sequence[float]) -> View:
        """Add the other inputs one at a time while that pays; forget the trials of those that did not."""
        chosen: View = ()
        base = self._best().view
        while remaining := [extra for extra in extras if extra not in chosen]:
            before = self.trials[self._best()].loss
            kept = dict(self.trials)
            for extra in remaining:
                self._linear((*base, *chosen, extra), drifts)
                self._linear((*chosen, extra), drifts)
            best = self._best()
            if self.trials[best].loss > (1 - EXTRAS_SHARE) * before - EXTRAS_MARGIN:
                self.trials = kept
                break
            chosen = tuple(block for block in best.view if block in extras)
            inputs = {*base, *chosen}
            self.trials = kept | {each: trial for each, trial in self.trials.items() if inputs >= set(each.view)}
        return chosen

    def _deepen(self, start: Candidate) -> None:
        kernel = replace(start, family="kernel ridge")
        self._try(replace(kernel, shrinkage=each) for each in KERNEL_SHRINKAGES)
        middle = self._best("kernel ridge", start.view).shrinkage
        self._try(replace(kernel, shrinkage=float(f"{middle * step:.0e}")) for step in (0.1, 10))
        kernel = replace(kernel, shrinkage=self._best("kernel ridge", start.view).shrinkage)
        self._try(
            replace(start, family="mixture LDA", shrinkage=shrinkage, clusters=clusters)
            for shrinkage in sorted({start.shrinkage, kernel.shrinkage / 10})
            for clusters in (2, 3, 5)
        )
        self._try(replace(kernel, kernel=shape) for shape in KERNEL_SHAPES)

    def _best(self, family: Family | None = None, view: View | None = None) -> Candidate:
        """The candidate with the least loss, of this family and view if one was tried."""

        def rank(each: Candidate) -> tuple[bool, bool, float]:
            return each.family != (family or "LDA"), view is not None and each.view != view, self.trials[each].loss

        return min(self.trials, key=rank)

    def _try(self, candidates: Iterable[Candidate]) -> None:
        """Cross-validate candidates that share a view and a drift."""
        fresh = [candidate for candidate in dict.fromkeys(candidates) if candidate not in self.tried]
        self.cut_short |= bool(self.trials) and time.monotonic() > self.deadline
        if fresh and not self.cut_short:
            for candidate, scores in zip(fresh, self._validate(fresh), strict=True):
                self.trials[candidate] = Trial(candidate, scores.astype(np.float32), calibrate(scores, self.truth)[1])
            self.tried.update(fresh)
            self._forget_losers(fresh)

    def _forget_losers(self, batch: list[Candidate]) -> None:
        """Scores take memory, and near twins of a batch's best would add nothing to a blend."""
        if batch[0].family == "LDA":
            for candidate in sorted(batch, key=lambda each: self.trials[each].loss)[2:]:
                del self.trials[candidate]

    def _validate(self, batch: list[Candidate]) -> list[Matrix]:
        features = np.hstack([self.features[block] for block in batch[0].view])

        def validate(fold: Split) -> list[Matrix]:
            space = Space(features[fold.train], self.targets[fold.train], self.groups[fold.train], batch[0].drift)
            return [candidate.fit(space).scores(features[fold.test]) for candidate in batch]

        return [np.vstack(parts) for parts in zip(*self.pool.map(validate, self.folds), strict=True)]

    def _stacked(self) -> Blend:
        kept: dict[Family, list[Trial]] = {}
        for trial in sorted(self.trials.values(), key=lambda trial: trial.loss):
            kept.setdefault(trial.candidate.family, []).append(trial)
        pool = [trial for family in kept.values() for trial in family[:KEPT_A_FAMILY]]
        scores = np.stack([*(trial.scores for trial in pool), self._log_priors()])
        weights = stack(scores, self.truth)[0]
        return self._blend({trial.candidate: weight for trial, weight in zip(pool, weights, strict=False)}, weights[-1])

    def _guarded(self, searched: Blend, spectral: list[Block], extras: View, drift: float) -> Blend:
        """Few scans cannot rank candidates, so a fixed vote of LDAs leads unless they clearly say otherwise."""
        curves = {spectral[0].curve, "snv"}
        views = [(block, *extras) for block in spectral if block.curve in curves]
        voters = [Candidate(view, drift, STANDARD_SHRINKAGE, "standard LDA") for view in views]
        found = [trial.scores.argmax(axis=1) == self.truth for trial in self.trials.values()]
        self.trials |= {each: Trial(each, self._validate([each])[0].astype(np.float32), np.inf) for each in voters}
        vote = self._logits(dict.fromkeys(voters, 1.0), 0)
        units = self.units[self.validated]
        worth = min(independent_seeds(vote, self.truth, units), len(self.targets))
        evidence = (worth - FEW_UNITS) / (MANY_UNITS - FEW_UNITS)
        share = float(np.clip(max(evidence, lead(found, vote.argmax(axis=1) == self.truth, units) - CLEAR_LEAD), 0, 1))
        # The vote keeps its order of classes even where it validates no better than chance.
        factor = max(calibrate(vote, self.truth)[0], 0.01 / len(voters))
        weights = {each: share * weight for each, weight in searched.weights.items()}
        return self._blend(weights | dict.fromkeys(voters, (1 - share) * factor), share * searched.prior_weight)

    def _log_priors(self) -> Matrix:
        """Each fold's own class shares. Where holding out a scan tilts them against it, they earn no weight."""
        return np.vstack([np.tile(log_shares(self.targets[train]), (len(test), 1)) for train, test in self.folds])

    def _logits(self, weights: dict[Candidate, float], prior_weight: float) -> Matrix:
        evidence = sum(weight * self.trials[each].scores for each, weight in weights.items())
        return np.asarray(prior_weight * self._log_priors() + evidence)

    def _blend(self, weights: dict[Candidate, float], prior_weight: float) -> Blend:
        """Drop members that add next to nothing, because each costs time in every prediction."""
        spreads = {each: weight * self.trials[each].scores.std(axis=1).mean() for each, weight in weights.items()}
        kept = {each: float(weights[each]) for each in weights if spreads[each] >= 0.02 * max(spreads.values())}
        total = sum(spreads[each] for each in kept)
        if not total:
            kept = {self._best(): 0.0}
        accuracy = float((self._logits(kept, prior_weight).argmax(axis=1) == self.truth).mean())
        shares = {each: float(spreads[each] / total) if total else 1.0 for each in kept}
        return Blend(kept, float(prior_weight), shares, accuracy)


def log_shares(targets: Targets) -> Matrix:
    return np.log(np.bincount(targets) / len(targets))
