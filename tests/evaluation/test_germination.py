import numpy as np
import pytest

from seedcube import SeedcubeError, SeedSet
from seedcube.evaluation.germination import read_germination

GI = [10 / 1 + 20 / 2 + 6 / 3, 8 / 1 + 16 / 2 + 3 / 3, 2 / 1 + 10 / 2 + 9 / 3]
CLEAN = "treatment,dish,day 1,day 2,day 3,seedling mass\nfresh,1,10,20,6,0.5\nfresh,2,8,16,3,0.4\naged,1,2,10,9,0.2\n"
LONG = (
    "treatment,dish,day,count,mass\nfresh,1,1,10,\n,,2,20,\n,,3,6,0.5\nfresh,2,1,8,0.4\nfresh,2,2,16,0.4\n"
    "fresh,2,3,3,0.4\naged,1,3,9,0.2\naged,1,2,10,\naged,1,1,2,\n"
)


@pytest.fixture
def read(tmp_path):
    def read(text, counts=None):
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8")
        return read_germination(tmp_path / "sheet.csv", counts)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        LONG,
        CLEAN.replace("fresh,2", "Ｆresh.,2"),
        "Trial 4\n\n" + CLEAN.replace(",", ";").replace(".", ",").upper().replace("FRESH", "fresh"),
        CLEAN.replace("fresh,2", ",2") + ",Total,20,46,18,1.1\n",
        "处理,重复,第3天,第1天,第2天,千粒重,苗鲜重(g)\nfresh,1,6,10,20,300,0.5\nfresh,2,3,8,16,300,0.4\naged,1,9,2,10,300,0.2\n",
    ],
)
def test_indices_of_dishes_however_they_are_typed(read, text):
    found = read(text)
    assert found.indices["GI"].tolist() == pytest.approx(GI)
    assert found.indices["VI"].tolist() == pytest.approx([11, 6.8, 2])
    fresh = found.summary().iloc[0]
    assert fresh.tolist() == ["GI", "fresh", 2, 17, 22, 19.5, pytest.approx(np.std(GI[:2], ddof=1) / 19.5)]


def test_treatments_that_differ_by_a_sign_stay_apart(read):
    assert len(read(CLEAN.replace("fresh", "-20 C").replace("aged", "20 C")).summary()) == 4


def test_running_totals_are_never_guessed(read):
    text = "lot,d1,d2,d3\na,10,30,36\nb,8,24,27\nc,2,12,21\n"
    with pytest.raises(SeedcubeError, match="germination_counts=cumulative"):
        read(text)
    assert read(text, "cumulative").indices["GI"].tolist() == pytest.approx(GI)


def test_the_seeds_own_weight_is_no_seedling_mass(read):
    found = read(CLEAN.replace("seedling mass", "Seed weight"))
    assert "VI" not in found.indices
    assert "no vigour index" in found.notes[0]


def test_single_seeds_join_by_their_ids(read):
    seeds = SeedSet.from_arrays(np.eye(4), list("aabb"))
    sheet, joined = read("seed_id,germinated,day,mass\n3,1,4,2\n1,1,2,3\n2,0,,\n").join(seeds)
    assert np.array_equal(joined.table[["GI", "VI"]], [[0.5, 1.5], [0, 0], [0.25, 0.5], [np.nan] * 2], equal_nan=True)
    assert sheet.rows["label"].tolist() == ["b", "a", "a"]
    assert "1 of the 4 seeds" in sheet.notes[0]


def test_dishes_join_by_treatment(read):
    joined = read(CLEAN).join(SeedSet.from_arrays(np.eye(3), ["Aged", "Fresh", "Fresh"]))[1]
    assert joined.table["GI"].tolist() == pytest.approx([10, 19.5, 19.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("16", "mouldy"), "row 3, 'mouldy' under 'day 2'"),
        (CLEAN + "aged,2,,,,\n", "row 5 has no counts"),
        (CLEAN.replace("day 1", "day 0"), "day 0"),
        (CLEAN.replace("day 3", "2 d"), "two columns for one day"),
        (LONG + "aged,1,1,4,\n", "row 11, the day is missing or repeated"),
        ("lot,rate\na,0.9\n", "no days among its columns"),
    ],
)
def test_bad_sheets_name_the_cause(read, text, message):
    with pytest.raises(SeedcubeError, match=message):
        read(text)
