import cv2
import numpy as np

from seedcube.seeds.overlay import draw_overlay
from seedcube.seeds.segmentation import segment
from seedcube.simulate.scenes import make_tray


def test_seeds_are_outlined_in_green_and_numbered_and_the_rest_is_red():
    cube, truth = make_tray([12], bands=6, clutter=True)
    picture = cv2.imdecode(np.frombuffer(draw_overlay(cube, segment(cube)), np.uint8), cv2.IMREAD_COLOR).astype(int)
    zoom = len(picture) // len(cube)
    blue, green, red = np.moveaxis(picture, 2, 0)
    for y, x in np.rint(zoom * truth.centres).astype(int):
        around = np.s_[y - 15 * zoom : y + 15 * zoom, x - 15 * zoom : x + 15 * zoom]
        assert (green - np.maximum(red, blue))[around].max() > 40
        plate = picture[y - 5 : y + 6, x - 5 : x + 6].mean(2)
        assert plate.min() < 40 and plate.max() > 170
    assert (red - green)[: len(picture) // 4].max() > 60
