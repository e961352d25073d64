import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Where archives are unpacked."""
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: str(tmp_path / "cache"))
    return tmp_path / "cache" / "fairseq"
