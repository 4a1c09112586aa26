from dataclasses import replace

import pytest

import seedcube

NAMES = {"v0": "郑单958", "v1": "<script>alert(1)</script>", "v2": "=$x^2$ & " + "long" * 20}


@pytest.fixture(scope="module")
def report(make_seeds, tmp_path_factory):
    seeds = make_seeds(signal=8)
    labels = seeds.table["label"].map(NAMES)
    labels[0] = NAMES["v1"]
    seeds = replace(seeds.with_columns(label=labels), background=make_seeds(signal=8, seed=1).spectra)
    return seedcube.train(seeds, folds=4, out=tmp_path_factory.mktemp("run")).report


def test_the_report_fits_a_phone_and_keeps_names_as_text(report, browser):
    page = browser.new_page(viewport={"width": 375, "height": 667})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert requests == [report.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator("script").count() == 0
    assert set(NAMES.values()) <= set(page.locator("td").all_inner_texts())
    assert page.locator(".notice").first.inner_text().startswith("The background alone predicts the class")
    assert "12 held-out scans" in page.locator(".stat").first.inner_text()
    assert page.locator("section:has(h2:text('mislabelled')) td").first.inner_text() == "1"
    assert page.locator("section:has(h2:text('per scan')) tbody tr").count() == 12
    assert page.pdf().startswith(b"%PDF")
