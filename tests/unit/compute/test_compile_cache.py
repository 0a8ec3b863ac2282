import errno

from numba.core.caching import IndexDataCacheFile

from lesionflow.compute import jit


def add_one(value):
    return value + 1


def test_a_full_quota_does_not_stop_compilation(tmp_path, monkeypatch):
    attempted_paths = []

    def raise_quota_error(cache_file, key, data):
        attempted_paths.append(cache_file._cache_path)
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(IndexDataCacheFile, "save", raise_quota_error)
    monkeypatch.setattr(jit, "compute_code_digest", str)
    monkeypatch.setattr(jit, "_list_cache_directories", lambda: [tmp_path / "a", tmp_path / "b"])
    assert jit.jit_cached(add_one)(1) == 2
    assert len(attempted_paths) == 2
