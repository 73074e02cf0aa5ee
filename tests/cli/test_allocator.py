from types import SimpleNamespace

from dsp_plugins.cli import allocator


def test_the_heap_is_trimmed_when_it_outgrows_a_step(monkeypatch):
    trimmed_at = []
    glibc = SimpleNamespace(malloc_trim=lambda _: trimmed_at.append(memory.rss))
    memory = SimpleNamespace(rss=0)
    monkeypatch.setattr(allocator, "_glibc", lambda: glibc)
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: memory)
    after_step = allocator.HeapTrimmer()
    for rss in (100, 150, 170, 50, 150, 170, 120, 180, 200):
        memory.rss = rss
        after_step()
    assert trimmed_at == [170, 170, 200]
