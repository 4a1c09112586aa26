"""The default model."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from numpy.typing import NDArray
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from seedcube.deploy.graph import Graph, Tensor
from seedcube.errors import SeedcubeError
from seedcube.evaluation.splits import inner_folds, sample_rows
from seedcube.features.inputs import Inputs, Recipe, make_inputs
from seedcube.models.auto.bands import BandChoice, choose_bands
from seedcube.models.auto.heads import CHUNK, Head, Space, Targets
from seedcube.models.auto.search import Candidate, Search, log_shares
from seedcube.models.auto.views import Block, Matrix, View, extra_block, spectral_blocks
from seedcube.models.base import Fitting, Model, Outputs, Prediction
from seedcube.reports.auto import band_section, blend_section
from seedcube.reports.page import Section
from seedcube.seeds.seedset import SeedSet

FOLDS = 5
FEW_SEEDS = 250
MOST_SEEDS = 50_000
MOST_VALUES = 20_000_000
SEARCH_SEEDS_A_CLASS = 8
THUMBNAIL = 12


class Auto(Model):
    """Chooses and blends features and classifiers by cross-validation within the training seeds.

    `budget` is in seconds a fit. It sets how many seeds the search looks at, and stops a search that overruns.
    `most_bands` limits the model, and its file's input, to that many wavelengths. `extras` lets it use pixel
    quantiles, shape, texture and crops where the data has them.
    """

    def __init__(self, budget: float = 30, most_bands: int | None = None, extras: bool = True) -> None:
        self.budget = budget
        self.most_bands = most_bands
        self.extras = extras

    def _fit(self, seeds: SeedSet, targets: Targets, fitting: Fitting) -> None:
        self._check(seeds)
        deadline = time.monotonic() + 0.8 * self.budget
        self.log_shares_, self.unit_ = log_shares(targets), seeds.unit
        rows = sample_rows(targets, min(MOST_SEEDS, MOST_VALUES // len(self.bands_)), fitting.seed)
        seeds, targets = seeds[rows], targets[rows]
        # A kernel's cost grows about as the square of the seeds.
        searched = max(int(330 * np.sqrt(self.budget)), SEARCH_SEEDS_A_CLASS * len(self.classes_), 300)
        sample = sample_rows(targets, searched, fitting.seed)
        groups = seeds.groups
        repeats = 3 if len(sample) < FEW_SEEDS else 1
        folds = [
            fold
            for repeat in range(repeats)
            for fold in inner_folds(targets[sample], groups[sample], FOLDS, fitting.seed + repeat)
        ]
        # Threads share the folds. One BLAS thread each also makes the result the same on any number of cores.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(cpu_count()) as pool:
            self.band_choice_: BandChoice | None = None
            if self.most_bands is not None:
                spectra = seeds.spectra[sample][:, self.bands_].astype(np.float64)
                self.band_choice_ = choose_bands(spectra, targets[sample], groups[sample], folds, self.most_bands)
                self.bands_ = self.bands_[self.band_choice_.bands]
                self.wavelengths_ = seeds.wavelengths[self.bands_]
            self.inputs_ = self._recipes(seeds)
            inputs = self._inputs(seeds[sample])
            blocks = spectral_blocks(inputs["spectra"], self._columns())
            blocks += [extra_block(name, inputs[name], self.bands_) for name in inputs if name != "spectra"]
            features = {block: block.apply(inputs) for block in blocks}
            search = Search(features, targets[sample], groups[sample], folds, deadline, pool)
            self.blend_ = search.run()
            self.search_: dict[str, Any] = {
                "candidates": len(search.tried),
                "seeds": len(sample),
                "cut_short": search.cut_short,
            }
            self.inputs_ = {name: self.inputs_[name] for name in ["spectra", *(each.source for each in self._blocks())]}
            self._fit_members(self._inputs(seeds) if len(sample) < len(seeds) else inputs, targets, groups, pool)
        self.learned_from_ = len(seeds)

    def _fit_members(
        self, inputs: Inputs, targets: Targets, groups: NDArray[np.str_], pool: ThreadPoolExecutor
    ) -> None:
        self.heads_: dict[Candidate, Head] = {}
        for view, drift in dict.fromkeys((each.view, each.drift) for each in self.blend_.weights):
            space = Space(np.hstack([block.apply(inputs) for block in view]), targets, groups, drift)
            members = [each for each in self.blend_.weights if (each.view, each.drift) == (view, drift)]
            fits = [pool.submit(member.fit, space) for member in members]
            self.heads_ |= {member: fit.result() for member, fit in zip(members, fits, strict=True)}

    def infer(self, seeds: SeedSet) -> Prediction:
        parts = [self._logits(self._inputs(seeds[start : start + CHUNK])) for start in range(0, len(seeds), CHUNK)]
        return Prediction(softmax(np.vstack(parts), axis=1), seeds.spectra[:, self.bands_].astype(np.float64))

    def _logits(self, inputs: Inputs) -> Matrix:
        features = {block: block.apply(inputs) for block in self._blocks()}
        logits = self.blend_.prior_weight * self.log_shares_
        for member, weight in self.blend_.weights.items():
            logits = logits + weight * self.heads_[member].scores(np.hstack([features[block] for block in member.view]))
        return logits

    def to_onnx(self, graph: Graph, inputs: Mapping[str, Tensor]) -> Outputs:
        features = {block: block.to_onnx(graph, inputs) for block in self._blocks()}

        def joined(view: View) -> Tensor:
            return graph.op("Concat", *(features[block] for block in view), axis=1) if view[1:] else features[view[0]]

        terms = [
            graph.op("Mul", self.heads_[member].to_onnx(graph, joined(member.view)), weight)
            for member, weight in self.blend_.weights.items()
        ]
        prior = graph.constant(self.blend_.prior_weight * self.log_shares_)
        logits = reduce(lambda total, term: graph.op("Add", total, term), terms, prior)
        return Outputs(graph.op("Softmax", logits, axis=1), graph.columns(inputs["spectra"], self._columns()))

    def describe(self) -> dict[str, Any]:
        shares = sorted(self.blend_.shares.items(), key=lambda item: -item[1])
        description = {
            "inputs": ", ".join(self.inputs_),
            "seeds_learned_from": self.learned_from_,
            "members": [member.describe() | {"share": share} for member, share in shares],
            "search": self.search_,
        }
        if self.band_choice_ is None:
            return description
        curve = [{"bands": count, "accuracy": accuracy} for count, accuracy in self.band_choice_.curve.items()]
        return description | {"wavelengths": self.wavelengths_.tolist(), "band_curve": curve}

    def choices(self) -> list[Section]:
        sections = [blend_section(pd.DataFrame(self.describe()["members"]), **self.search_)]
        if choice := self.band_choice_:
            sections.append(band_section(self.wavelengths_, self.unit_, choice.method, choice.curve))
        return sections

    def _check(self, seeds: SeedSet) -> None:
        if not isinstance(self.budget, int | float) or not self.budget > 0:
            raise SeedcubeError(f"budget={self.budget} must be a number of seconds above 0.")
        count = self.most_bands
        if count is not None and (type(count) is not int or not 1 <= count <= len(self.bands_)):
            raise SeedcubeError(f"bands={count} must be a whole number from 1 to the {len(self.bands_)} usable bands.")

    def _recipes(self, seeds: SeedSet) -> dict[str, Recipe]:
        """Every input that these seeds can give."""
        recipes: dict[str, Recipe] = {"spectra": {}}
        if not self.extras or self.most_bands is not None:
            return recipes
        if seeds.has_shape:
            recipes["shape"] = {}
        if seeds.quantiles is not None:
            recipes["quantiles"] = {}
        if seeds.pixels is not None:
            from seedcube.seeds.crops import crop_recipe

            three = np.unique(self.bands_[(np.array([0.17, 0.5, 0.83]) * len(self.bands_)).astype(int)]).tolist()
            recipes["texture"] = {"parts": [{"kind": "glcm", "bands": three}]}
            recipes["image"] = crop_recipe(seeds, three, THUMBNAIL, aligned=True)
        return recipes

    def _inputs(self, seeds: SeedSet) -> Inputs:
        inputs = make_inputs(seeds, self.inputs_)
        return inputs if self.most_bands is None else {"spectra": inputs["spectra"][:, self.bands_]}

    def _columns(self) -> NDArray[np.intp]:
        """Where the model's bands lie in its `spectra` input."""
        return self.bands_ if self.most_bands is None else np.arange(len(self.bands_))

    def _blocks(self) -> list[Block]:
        return list(dict.fromkeys(block for member in self.blend_.weights for block in member.view))
