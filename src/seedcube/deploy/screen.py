"""A second, small model that finds strange seeds by what the first one's novelty cannot see.

A network is trained to ignore brightness and sees three bands, so a drifted lamp or another species can look familiar
to it. The mean spectrum shows both. A model whose novelty is the spectrum's is screened by shape instead, where it has
only a photo's three colours to go by, or relies on the seed's look.
"""

import base64
from collections.abc import Collection

import numpy as np

from seedcube.deploy.graph import Graph
from seedcube.deploy.novelty import Novelty
from seedcube.features.inputs import make_inputs
from seedcube.seeds.seedset import SeedSet

MARGIN = 2  # times the score that 5% of known seeds exceed, so that the screen adds few false alarms of its own
BLIND_MARGIN = 20  # where classes lack a second scan to show how spectra drift; ordinary drift reaches about this


def fit_screen(seeds: SeedSet, inputs: Collection[str]) -> str | None:
    """An ONNX model, in base64, whose `novelty` is above 1 for a strange seed; None for a model that needs none."""
    if "spectra" not in inputs:
        name = "spectra"
    elif seeds.source == "photo" or len(inputs) > 1:
        name = "shape"
    else:
        return None
    values, graph = make_inputs(seeds, {name: {}})[name], Graph()
    given = graph.input(name, values.shape[1:])
    if name == "spectra":
        features, tensor = values[:, seeds.usable], graph.columns(given, np.flatnonzero(seeds.usable))
    else:
        features, tensor = np.log(values), graph.op("Log", given)
    novelty = Novelty.fit(features, seeds.labels, seeds.groups)
    if not novelty.least_threshold:
        return None
    blind = name == "spectra" and seeds.table.groupby("label")["group"].nunique().median() < 2
    limit = (BLIND_MARGIN if blind else MARGIN) * novelty.least_threshold
    score = graph.op("Div", novelty.distance_to_onnx(graph, tensor), limit)
    return base64.b64encode(graph.build({"novelty": (score, [])}).SerializeToString()).decode()
