"""A fitted pipeline's steps, as blocks of a report."""

from seedcube.models.classical.pipeline import Features
from seedcube.models.classical.steps import Selected
from seedcube.reports import spectra as pictures
from seedcube.reports.page import Block, Notice, Picture
from seedcube.seeds.seedset import SeedSet
from seedcube.spectra import CARS, SPA, LoadingPeaks
from seedcube.spectra.selection import principal_axes

CONTROLS = {"even": "Evenly spaced bands", "random": "Bands drawn at random"}


def feature_blocks(features: Features, seeds: SeedSet) -> list[Block]:
    """Notes on the data, the seeds before and after preprocessing, and how each selector chose."""
    blocks: list[Block] = [Notice(note) for note in features.notes]
    if features.transforms:
        blocks.append(preprocessing_picture(features, seeds))
    if "spectra" in features.projections:
        blocks.append(pca_picture(features, seeds))
    return blocks + [selector_picture(features, each, seeds) for each in features.selectors]


def study_pictures(pipelines: list[Features], seeds: SeedSet) -> list[Picture]:
    """For pipelines with the same preprocessing: that, its principal components, and each selector once."""
    first = pipelines[0]
    selectors = {each: features for features in pipelines for each in features.selectors}
    return [
        *([preprocessing_picture(first, seeds)] if first.transforms else []),
        pca_picture(first, seeds),
        *(selector_picture(features, each, seeds) for each, features in selectors.items()),
    ]


def preprocessing_picture(features: Features, seeds: SeedSet) -> Picture:
    before, after = seeds.spectra[:, features.bands], features.preprocessed(seeds)
    return pictures.before_and_after(_axis(features, seeds), before, after, seeds.labels)


def pca_picture(features: Features, seeds: SeedSet) -> Picture:
    values = features.preprocessed(seeds)
    loadings, shares = principal_axes(values, 3)
    scores = (values - values.mean(axis=0)) @ loadings.T
    return pictures.principal_components(_axis(features, seeds), scores, loadings, shares, seeds.labels)


def selector_picture(features: Features, selected: Selected, seeds: SeedSet) -> Picture:
    axis, selector, chosen = _axis(features, seeds), selected.selector, selected.chosen
    if isinstance(selector, CARS):
        counts = selector.subsets_.sum(axis=1)
        return pictures.cars(counts, selector.errors_, selector.coefficients_, selector.best_run_)
    if isinstance(selector, LoadingPeaks):
        offered = pictures.Axis(axis.values[selected.offered], axis.unit)
        return pictures.loading_peaks(offered, selector.loadings_, selector.bands_)
    mean = features.preprocessed(seeds).mean(axis=0)
    if isinstance(selector, SPA):
        return pictures.spa(axis, mean, chosen, selector.errors_, len(selected.offered))
    return pictures.bands(axis, mean, chosen, CONTROLS[selected.name])


def _axis(features: Features, seeds: SeedSet) -> pictures.Axis:
    return pictures.Axis(seeds.wavelengths[features.bands], seeds.unit)
