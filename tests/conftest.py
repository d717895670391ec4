import warnings

import pytest
from hypothesis import settings

import evalcore

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_configuration(tmp_path, monkeypatch):
    """No test reads or writes the user's id key."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("EVALCORE_ID_KEY", raising=False)


@pytest.fixture(autouse=True)
def _strict_arithmetic():
    """A division by zero in NumPy would reach the user as a warning, or as a wrong number."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", evalcore.EvalcoreWarning)
        yield
