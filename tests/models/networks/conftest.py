import pytest

import seedcube
from seedcube.simulate.trays import write_trays


@pytest.fixture(scope="session")
def spotted_trays(tmp_path_factory):
    """Two varieties that differ only in the colour of a spot near the seed's base."""
    folder = tmp_path_factory.mktemp("spotted")
    write_trays(folder, 2, 3, 20, lines=170, samples=210, bands=12, signal="spot", aspect=2)
    return folder


@pytest.fixture(scope="session")
def spotted(spotted_trays):
    return seedcube.load_seeds(spotted_trays)
