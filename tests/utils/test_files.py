import pytest

from pst_hf.utils.files import PARTIAL_LOCK_SUFFIX, PARTIAL_SUFFIX, replacing, together, write_text


def test_a_second_writer_is_refused_and_the_first_is_unharmed(tmp_path):
    path = tmp_path / "out.csv"
    with replacing(path) as partial:
        partial.write_text("first")
        for _ in range(2):  # A refusal must not remove the lock.
            with pytest.raises(BlockingIOError, match="another command is writing"):
                write_text(path, "second")
    assert path.read_text() == "first"
    assert list(tmp_path.iterdir()) == [path]


def test_the_next_writer_removes_what_a_killed_one_left(tmp_path):
    (tmp_path / f"out.csv{PARTIAL_SUFFIX}").write_text("half a long row")
    (tmp_path / f"out.csv{PARTIAL_LOCK_SUFFIX}").touch()
    write_text(tmp_path / "out.csv", "whole")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_files_that_are_written_together_appear_all_or_none(tmp_path):
    def write_both(text, fails):
        with together():
            write_text(tmp_path / "a", text)
            with replacing(tmp_path / "b") as partial:
                partial.write_text(text)
                if fails:
                    raise OSError("No space left on device")

    write_both("old", fails=False)
    with pytest.raises(OSError, match="No space"):
        write_both("new", fails=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]
