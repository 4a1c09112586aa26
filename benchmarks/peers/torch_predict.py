"""One raw scan to labels, as a careful torch user would write it: python torch_predict.py FACTS NETWORK HEADER OUT

It reads and calibrates only the network's three bands, and writes only labels. NETWORK is weights for timm, or an
exported program, which spares the import of timm.
"""

import csv
import json
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from spectral.io import envi


def load_network(path, facts):
    if path.endswith(".pt2"):
        return torch.export.load(path).module()
    import timm
    from safetensors.torch import load_file

    weights = load_file(path)
    network = timm.create_model(facts["name"], num_classes=len(facts["classes"]))
    for name, stride in facts["strides"].items():
        network.get_submodule(name).stride = tuple(stride)
    names = {
        name: name.removeprefix("backbone.").replace("head.", "classifier.", name.startswith("head."))
        for name in weights
    }
    network.load_state_dict({own: weights[name] for name, own in names.items() if own in network.state_dict()})
    low, high = weights["stretch"]
    network.eval()
    return lambda x: network(
        ((0.15 + 0.85 * (x - low) / (high - low)).clamp(0, 1.25) - weights["mean"]) / weights["std"]
    )


def read_bands(header, bands):
    return envi.open(header, header.with_suffix(".raw")).open_memmap()[:, :, bands].astype(np.float32)


def make_crops(header, facts):
    white, dark = (
        read_bands(header.with_name(kind + header.name), facts["bands"]).mean(axis=0)
        for kind in ("WHITEREF_", "DARKREF_")
    )
    image = (read_bands(header, facts["bands"]) - dark) / (white - dark)
    grey = (255 * image.mean(axis=2).clip(0, 1)).astype(np.uint8)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1])
    size, crops = facts["size"], []
    for number in range(1, count):
        left, top, width, height, area = boxes[number]
        if area < 20:
            continue
        box = np.s_[top : top + height, left : left + width]
        mask = labels[box] == number
        moments = cv2.moments(mask.astype(np.uint8))
        centre = np.array([moments["m10"], moments["m01"]]) / area
        angle = np.degrees(np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2) - 90
        matrix = cv2.getRotationMatrix2D(centre, angle, size / facts["window"])
        matrix[:, 2] += (size - 1) / 2 - centre
        crops.append(cv2.warpAffine(image[box] * mask[..., None], matrix, (size, size)))
    return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2)


if __name__ == "__main__":
    facts = json.loads(Path(sys.argv[1]).read_text())
    with torch.inference_mode():
        scores = load_network(sys.argv[2], facts)(make_crops(Path(sys.argv[3]), facts))
    confidence, best = scores.softmax(dim=1).max(dim=1)
    with open(sys.argv[4], "w", newline="") as file:
        csv.writer(file).writerows(zip([facts["classes"][each] for each in best], confidence.tolist(), strict=True))
