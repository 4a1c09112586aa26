import numpy as np
import pytest

from seedcube import SeedcubeError, extract, load_seeds
from seedcube.cubes.finding import find_scans


@pytest.fixture
def lay_out(tmp_path, save, tray):
    """Write cubes named KIND:PATH, and return each scan's label and the stems of its white and dark."""
    kinds = {"s": tray.raw, "w": tray.white, "d": tray.dark, "r": tray.reflectance}

    def write(text):
        for kind, name in (word.split(":") for word in text.split()):
            save(name, kinds[kind])
        return {
            scan.name: (scan.label, *("+".join(each.path.stem for each in found) for found in (scan.white, scan.dark)))
            for scan in find_scans(tmp_path).scans
        }

    return write


LAYOUTS = {
    "specim, and a scan that lost its references": (
        "s:甲/t1/capture/t1 w:甲/t1/capture/WHITEREF_t1 d:甲/t1/capture/DARKREF_t1 r:甲/t1/results/REFLECTANCE_t1 "
        "w:甲/t1/capture/WHITEDARKREF_t1 r:甲/t1/calibrations/Radiometric s:乙/t2/capture/t2",
        {"甲/t1/capture/t1": ("甲", "WHITEREF_t1", "DARKREF_t1"), "乙/t2/capture/t2": ("乙", "", "")},
    ),
    "specim references as captures of their own": (
        "s:A/capture/A w:WHITE_REF_2/capture/WHITE_REF_2 d:DARK_REF_2/capture/DARK_REF_2",
        {"A/capture/A": ("", "WHITE_REF_2", "DARK_REF_2")},
    ),
    "headwall": (
        "s:a/2017_03_28/raw r:a/2017_03_28/data w:a/2017_03_28/whiteReference d:a/2017_03_28/darkReference "
        "s:b/2017_03_29/raw r:b/2017_03_29/data",
        {"a/2017_03_28/raw": ("a", "whiteReference", "darkReference"), "b/2017_03_29/data": ("b", "", "")},
    ),
    "the nearest shared references": (
        "w:refs/White d:refs/black s:a/1 s:b/1 w:b/白板 d:b/暗电流",
        {"a/1": ("a", "White", "black"), "b/1": ("b", "白板", "暗电流")},
    ),
    "references named after scans or days": (
        "s:t1 w:t1_white s:t10 w:white_t10 s:day2_x d:dark_day2 d:dark_day3 w:white_day2",
        {
            "t1": ("", "t1_white", "dark_day2+dark_day3"),
            "t10": ("", "white_t10", "dark_day2+dark_day3"),
            "day2_x": ("", "white_day2", "dark_day2"),
        },
    ),
    "seeds that are named for their colour": (
        "s:white/white_01 s:black/black s:黑芝麻/黑芝麻1 s:dark_red/dark_red_kidney w:white d:dark",
        {
            name: (name.split("/")[0], "white", "dark")
            for name in ("white/white_01", "black/black", "黑芝麻/黑芝麻1", "dark_red/dark_red_kidney")
        },
    ),
    "references in folders named for them": ("s:t w:white/0001 d:dark/0002", {"t": ("", "0001", "0002")}),
    "days and splits above the classes": (
        "r:train/day1/a/1 r:test/day2/b/1",
        {"train/day1/a/1": ("a", "", ""), "test/day2/b/1": ("b", "", "")},
    ),
    "a folder for each scan": ("r:scan1/x r:scan2/x", {"scan1/x": ("", "", ""), "scan2/x": ("", "", "")}),
    "numbered classes": ("r:1/x r:2/x", {"1/x": ("1", "", ""), "2/x": ("2", "", "")}),
    "litter": ("r:x r:._x r:__MACOSX/x r:.trash/y", {"x": ("", "", "")}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(lay_out, layout):
    text, expected = LAYOUTS[layout]
    assert lay_out(text) == expected


def test_one_scan_finds_its_references_and_ignores_its_neighbours(lay_out, tmp_path, read):
    lay_out("s:t1 s:t2 w:references/white d:references/dark")
    assert list(read(tmp_path / "t2.raw").trays) == ["t2"]


def test_two_whites_are_not_chosen_between(lay_out, tmp_path, read):
    lay_out("s:t w:white_before w:white_after d:dark")
    with pytest.raises(SeedcubeError, match="several white references"):
        load_seeds(tmp_path)
    read(white=tmp_path / "white_after.hdr")


def test_given_references_are_not_scans(lay_out, tmp_path, read):
    lay_out("s:t w:a d:b")
    assert list(read(white=tmp_path / "a.raw", dark=tmp_path / "b").trays) == ["t"]


@pytest.mark.parametrize(("lost", "cause"), [("b.hdr", "no ENVI header"), ("b.raw", "no data file")])
def test_half_a_scan_is_reported(lay_out, tmp_path, lost, cause):
    lay_out("r:a r:b")
    (tmp_path / lost).unlink()
    with pytest.raises(SeedcubeError, match=cause):
        load_seeds(tmp_path)


def test_previews_and_our_own_output_are_not_scans(lay_out, tmp_path, tmp_path_factory, tray):
    lay_out("r:scans/a")
    (tmp_path / "scans" / "a.png").write_bytes(b"a preview")
    np.save(tmp_path / "scans" / "labels.npy", np.arange(6))
    extract(tmp_path / "scans", out=tmp_path / "seeds")
    found = find_scans(tmp_path)
    assert ([scan.name for scan in found.scans], found.notes) == (["scans/a"], [])


def test_names_are_unique_and_in_natural_order(lay_out, tmp_path, tray):
    np.save(tmp_path / "t2.npy", tray.reflectance)
    assert list(lay_out("r:t10 r:t2 r:t1")) == ["t1", "t2.npy", "t2.raw", "t10"]


def test_a_second_level_of_folders_can_be_the_class(lay_out, tmp_path):
    lay_out("r:north/a/1 r:north/b/1 r:south/a/1 r:south/b/1")
    assert "label=folder2" in load_seeds(tmp_path).notes[0]
    seeds = load_seeds(tmp_path, label="folder2", group="folder1")
    assert (set(seeds.labels), set(seeds.groups)) == ({"a", "b"}, {"north", "south"})
