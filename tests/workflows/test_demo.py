import socket

import pytest

import seedcube


def test_the_demo_does_the_whole_job_offline_and_says_that_it_is_simulated(tmp_path, monkeypatch):
    def offline(*_):
        raise AssertionError("The demo used the network.")

    monkeypatch.setattr(socket.socket, "connect", offline)
    monkeypatch.chdir(tmp_path)
    result = seedcube.demo(scans=2, seeds=12, trainer={"max_epochs": 1})
    assert "simulated" in result.summary().splitlines()[0]
    assert len(result.prediction.predictions) == 12
    assert (result.out / "mobile" / "model.onnx").is_file()
    for name in ("auto", "network", "explanation", "prediction"):
        assert "simulated" in (result.out / name / "report.html").read_text(encoding="utf-8"), name
    with pytest.raises(seedcube.SeedcubeError, match="overwrite=true"):
        seedcube.demo(out=result.out)
