from pathlib import Path

import pytest

from stablesysid.workflow import ChapterError, find_chapter, fingerprint
from stablesysid.workflow.cache import Cache

READS_A_FILE = (
    "from pathlib import Path\n"
    "Path('scratch.txt').write_text('mine')\n"
    "print(Path('data.txt').read_text(), Path('scratch.txt').read_text())"
)


def test_only_what_the_outputs_depend_on_makes_them_stale(tiny_book, tmp_path, monkeypatch):
    module = tmp_path / "library" / "module.py"
    module.parent.mkdir()
    module.write_text("rate = 1")
    monkeypatch.setattr(fingerprint, "PACKAGE", module.parent)
    Path("data.txt").write_text("first")
    Path("plain").write_text("named by the parameter label, and never opened by Python")
    source = tiny_book(READS_A_FILE)
    cache = Cache(tmp_path / "_build")

    def current():
        return cache.is_current(find_chapter("tiny"))

    assert not current()
    cache.refresh([find_chapter("tiny")])
    assert current()

    tiny_book(READS_A_FILE, prose="New prose.")
    Path("scratch.txt").unlink()
    assert current()
    cells = cache.notebook(find_chapter("tiny")).cells
    assert (cells[-2].outputs[0].text, cells[-1].source) == ("first mine\n", "New prose.")

    for path, old, new in [
        (source, "seed: int = 0", "seed: int = 1"),
        (source, "sum(rates)", "max(rates)"),
        (module, "1", "2"),
        (Path("data.txt"), "first", "other"),
        (Path("plain"), "named", "given"),
    ]:
        text = path.read_text()
        path.write_text(text.replace(old, new))
        assert not current(), new
        path.write_text(text)
        assert current()

    assert not Cache(cache.build, "paper").is_current(find_chapter("tiny"))
    monkeypatch.setattr(fingerprint, "versions", lambda: {"numpy": "0"})
    assert not current()


def test_a_file_edited_during_the_run_leaves_the_outputs_stale(tiny_book, tmp_path):
    Path("data.txt").write_text("first")
    chapter = find_chapter(tiny_book(READS_A_FILE, "Path('data.txt').write_text('later')"))
    Cache(tmp_path).refresh([chapter])
    assert not Cache(tmp_path).is_current(chapter)


def test_one_failure_is_not_cached_and_loses_no_other_chapter(tiny_book, tmp_path):
    Path("broken.md").write_text(tiny_book("1 / 0").read_text())
    good, broken = find_chapter(tiny_book()), find_chapter("broken.md")
    cache = Cache(tmp_path / "_build")
    with pytest.raises(ChapterError, match="Chapter broken failed in code cell 3: ZeroDivision"):
        cache.refresh([broken, good], jobs=2)
    assert cache.is_current(good)
    assert not cache.is_current(broken)
    assert "ZeroDivisionError" in (cache.build / "failed" / "broken.ipynb").read_text()


@pytest.mark.parametrize("content", ["", "{", "[]", '{"metadata": {}}'])
def test_a_damaged_entry_counts_as_stale(tiny_book, tmp_path, content):
    entry = tmp_path / ".executed" / "default" / "tiny.ipynb"
    entry.parent.mkdir(parents=True)
    entry.write_text(content)
    assert not Cache(tmp_path).is_current(find_chapter("tiny"))
