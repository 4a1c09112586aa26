import numpy as np
import openpyxl
import pytest

from seedcube.errors import SeedcubeError
from seedcube.seeds.seedset import SeedSet
from seedcube.seeds.sheets import join_sheet

SCANS = ["玉米/盘01/capture/盘01", "玉米/盘02/capture/盘02", "玉米/盘10/capture/盘10"]
TRAYS = ["盘01", "盘02", "盘10"]
VARIETIES = ["郑单958", "先玉335", "京科968"]
BY_SCAN = np.repeat(VARIETIES, 4).tolist()
BY_SEED = ["发芽", "未发芽", "发芽", "发芽", "未发芽", "发芽", "发芽", "未发芽", "发芽", "发芽", "未发芽", "未发芽"]
SEED_ROWS = [[TRAYS[row // 4], row % 4 + 1, BY_SEED[row]] for row in range(12)]


def seeds_of(scans=SCANS):
    """Four seeds a scan, on a grid of two by two."""
    scan, number = np.repeat(scans, 4), np.tile([1, 2, 3, 4], len(scans))
    ids = [f"{name}#{place}" for name, place in zip(scan, number, strict=True)]
    places = {"number": number, "row": (number + 1) // 2, "column": 2 - number % 2}
    return SeedSet.from_arrays(np.ones((len(scan), 3)), groups=scan).with_columns(seed_id=ids, **places)


@pytest.fixture
def join(tmp_path):
    def join(rows, merged=(), seeds=None, **options):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        book.create_sheet("Sheet2")
        book.save(tmp_path / "标签.xlsx")
        return join_sheet(seeds_of() if seeds is None else seeds, tmp_path / "标签.xlsx", **options)

    return join


@pytest.mark.parametrize(
    "names",
    [
        SCANS,
        TRAYS,
        ["盘01.hdr", "盘02.RAW", " 盘10 "],
        ["盘1", "盘２", "盘 10"],
        ["玉米/盘01", "玉米\\盘02", "D:\\数据\\玉米\\盘10\\capture\\盘10.raw"],
    ],
)
def test_scans_as_people_name_them(join, names):
    seeds = join([["文件名", "品种"], *reversed(list(zip(names, VARIETIES, strict=True)))])
    assert seeds.labels.tolist() == BY_SCAN and not seeds.notes
    assert seeds.groups.tolist() == np.repeat(SCANS, 4).tolist()


@pytest.mark.parametrize(
    ("scan", "label"),
    [
        ("扫描文件", "品种"),
        ("样品编号", "品种名称"),
        ("文件名 (file)", "品种（Variety）"),
        ("Scan name", "品种\nVariety"),
        ("哪一盘", "材料"),
    ],
)
def test_a_lab_book_with_a_title_and_remarks(join, scan, label):
    rows = [
        [at + 1, TRAYS[at], VARIETIES[at], "2024.3.5", "张李王"[at], 12.5 + at, "重扫" * (at == 1)] for at in range(3)
    ]
    head = [
        ["2024年玉米高光谱扫描记录"],
        ["地点：", "实验室"],
        [],
        ["序号", scan, label, "采集日期", "操作人", "含水率(%)", "备注"],
    ]
    seeds = join([*head, *rows, [], ["注：每盘4粒"]], merged=["A1:G1"])
    assert seeds.labels.tolist() == BY_SCAN
    assert seeds.table["含水率(%)"].tolist() == np.repeat(["12.5", "13.5", "14.5"], 4).tolist()


def test_numbers_as_names_and_as_labels(join):
    seeds = join([["盘号", "等级"], [10, 3], [1, 1], [2, 2.0]], seeds=seeds_of(["001", "002", "010"]))
    assert seeds.labels.tolist() == np.repeat(["1", "2", "3"], 4).tolist()


@pytest.mark.parametrize(
    ("heading", "form"),
    [
        ("种子编号", "{}"),
        ("籽粒序号", "{:03}"),
        ("粒号", "第{}粒"),
        ("序号", "{}号"),
        ("编号", "#{}"),
        ("Seed No.", "{}.0"),
        ("种子号 (seed)", "０{}"),
    ],
)
def test_single_seeds_by_number(join, heading, form):
    rows = [[tray, form.format(number), result] for tray, number, result in SEED_ROWS]
    assert join([["文件名", heading, "发芽情况"], *rows[::-1]]).labels.tolist() == BY_SEED


@pytest.mark.parametrize("merged", [(), ("A2:A5", "A6:A9", "A10:A13")])
def test_a_scan_named_once_beside_its_seeds(join, merged):
    rows = [[tray if number == 1 else None, number, result] for tray, number, result in SEED_ROWS]
    assert join([["文件名", "种子编号", "发芽情况"], *rows], merged).labels.tolist() == BY_SEED


def test_a_variety_merged_down_its_scans(join):
    rows = [["品种", "文件名"], ["郑单958", "盘01"], [None, "盘02"], ["京科968", "盘10"]]
    assert join(rows, ["A2:A3"]).labels.tolist() == ["郑单958"] * 8 + ["京科968"] * 4


def test_a_running_number_beside_the_seeds_own(join):
    rows = [[at + 1, *row] for at, row in enumerate(SEED_ROWS)]
    assert join([["序号", "文件名", "种子编号", "发芽情况"], *rows]).labels.tolist() == BY_SEED


@pytest.mark.parametrize("headings", [("行", "列"), ("行号", "列号"), ("Row", "Col")])
def test_single_seeds_by_row_and_column(join, headings):
    rows = [[tray, "AABB"[number - 1], 2 - number % 2, result] for tray, number, result in SEED_ROWS]
    seeds = join([["文件名", *headings, "发芽情况"], *rows], seeds=seeds_of()[np.arange(12) != 1])
    assert seeds.labels.tolist() == BY_SEED[:1] + BY_SEED[2:]


def test_single_seeds_by_id_or_in_the_only_scan(join):
    rows = list(zip(seeds_of().table["seed_id"], BY_SEED, strict=True))
    assert join([["seed_id", "result"], *rows[::-1]]).labels.tolist() == BY_SEED
    rows = [row[1:] for row in SEED_ROWS[:4]]
    assert join([["序号", "发芽情况"], *rows], seeds=seeds_of(SCANS[:1])).labels.tolist() == BY_SEED[:4]


def test_a_title_as_wide_as_the_headings(join):
    rows = [["实验人：张", "日期：2024-3-5"], ["文件名", "品种"], *zip(TRAYS, VARIETIES, strict=True)]
    assert join(rows).labels.tolist() == BY_SCAN


def test_the_label_and_the_group_can_be_named(join):
    rows = [
        ["文件名", "品种", "产地", "批次"],
        *zip(TRAYS, VARIETIES, ["山东", "河南", "山东"], [7, 7, None], strict=True),
    ]
    seeds = join(rows, label="产地", group="批次")
    assert seeds.labels[::4].tolist() == ["山东", "河南", "山东"] and seeds.groups[::4].tolist() == ["7", "7", SCANS[2]]
    with pytest.raises(SeedcubeError, match="品种, 产地"):
        join(rows)


def test_what_is_left_over_on_either_side_is_reported(join):
    seeds = join([["文件名", "品种"], ["盘01", "甲"], ["盘02", "乙"], ["盘02", "乙"], ["盘99", "丙"]])
    assert seeds.labels[::4].tolist() == ["甲", "乙", ""]
    notes = " ".join(seeds.notes)
    assert "row 4 (盘02)" in notes and "row 5 (盘99)" in notes and "4 of 12 seeds have no row" in notes


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["文件名", "品种"], ["盘01", "甲"], ["盘02", "乙"], ["盘01", "丙"]], r"disagree.*row 2 \(盘01\), row 4"),
        ([["文件名", "种子编号", "结果"], *SEED_ROWS, ["盘10", 5, "发芽"]], r"not found: row 14 \(盘10, 5\)"),
        ([["文件名", "品种"], ["别的", "甲"], ["其他", "乙"]], "No column"),
        ([["文件名", "品种"]], "no rows"),
    ],
)
def test_refusals_name_the_row(join, rows, message):
    with pytest.raises(SeedcubeError, match=message):
        join(rows)


def test_a_name_that_fits_two_scans_is_refused(join):
    with pytest.raises(SeedcubeError, match="row 2, 'tray' fits more than one"):
        join([["scan", "label"], ["tray", "a"], ["other", "b"]], seeds=seeds_of(["2023/tray", "2024/tray", "other"]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("separator", ",;\t")
def test_sheets_saved_as_text(tmp_path, encoding, separator):
    rows = [["扫描记录"], [], ["文件名", "品种"], *zip(TRAYS, VARIETIES, strict=True), ["", ""]]
    (tmp_path / "labels.csv").write_bytes("\r\n".join(map(separator.join, rows)).encode(encoding))
    assert join_sheet(seeds_of(), tmp_path / "labels.csv").labels.tolist() == BY_SCAN
