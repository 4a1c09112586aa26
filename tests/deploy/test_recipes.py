"""Inputs made afresh from the words of docs/deployment.md, on which apps and old model files rely."""

import numpy as np
from scipy.ndimage import map_coordinates

from seedcube.features.inputs import make_inputs


def test_the_documented_crop_shape_and_quantiles_are_what_a_model_gets(seeds):
    recipe = {"bands": [20, 3], "size": 32, "window": 15.0, "aligned": True}
    made = make_inputs(seeds[:10], {"image": recipe, "shape": {}, "quantiles": {}, "spectra": {}})
    for row, (values, mask) in enumerate(seeds[:10].patches(recipe["bands"])):
        points = np.argwhere(mask)[:, ::-1]
        x, y = offsets = (points - points.mean(axis=0)).T
        angle = np.arctan2(2 * x @ y, x @ x - y @ y) / 2
        d = np.array([np.cos(angle), np.sin(angle)])
        d = -d if ((d @ offsets) ** 3).sum() > 0 else d
        turn = np.array([[d[1], -d[0]], d])
        scale = 32 / max(15, 2 * np.abs(turn @ offsets).max() + 1)
        source = turn.T @ (np.indices((32, 32))[::-1].reshape(2, -1) - 15.5) / scale + points.mean(axis=0)[:, None]
        crop = [map_coordinates(plane, source[::-1], order=1, mode="grid-constant") for plane in values]
        np.testing.assert_allclose(made["image"][row].reshape(2, -1), crop, atol=0.02)  # OpenCV may round positions

        width, length = 4 * np.sqrt(np.linalg.eigvalsh(np.cov(offsets, ddof=0)))
        shape = [mask.sum(), length, width, min(4 * mask.sum() / np.pi / length**2, 1)]
        np.testing.assert_allclose(made["shape"][row], shape, rtol=1e-3)
        quantiles = np.quantile(values[:, mask], [0.1, 0.25, 0.5, 0.75, 0.9], axis=1)
        np.testing.assert_allclose(made["quantiles"][row][:, recipe["bands"]], quantiles, atol=2e-4)
        np.testing.assert_allclose(made["spectra"][row, recipe["bands"]], values[:, mask].mean(axis=1), atol=2e-4)
