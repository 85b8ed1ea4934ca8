import pytest
from hypothesis import settings

from helpers import SAMPLE, in_process

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _fork_server():
    """A process has one, and what its first user preloads is all that later workers find."""
    from opgrid.base.workers.pool import start_fork_server
    from opgrid.generators.settings import Sources

    start_fork_server(Sources().preload())


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A folder of zips with a dozen varied cases. Tests must not change it."""
    out = tmp_path_factory.mktemp("sample")
    sets = {case_id.partition("/")[0] for case_id in SAMPLE}
    result = in_process("generate", *sets, *(f"--only={each}" for each in SAMPLE), "--out", out)
    assert result.returncode == 0, result.stdout
    return out
