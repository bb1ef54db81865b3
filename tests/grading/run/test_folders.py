"""Learners' files on a disk that cannot hold every name."""

import stat

from labkit.grading.run.folders import put_files, remove_tree


def test_names_that_windows_forbids_are_left_out_and_named(tmp_path):
    forbidden = ["CON", "nul.csv", "data/Aux .tar.gz", "com1/a.csv", "a?.csv", 'a"b.csv', "a.", "data /a.csv", "a\\b"]
    allowed = ["console.csv", "com10.csv", "data/a b.csv", "../data/é.csv", "a.con"]
    assert put_files(tmp_path / "work", dict.fromkeys(forbidden + allowed, b"x"), windows=True) == forbidden
    written = {path for path in tmp_path.rglob("*") if path.is_file()}
    assert written == {(tmp_path / "work" / name).resolve() for name in allowed}


def test_no_file_takes_the_place_of_one_whose_name_differs_in_case(tmp_path):
    files = {"orders.csv": b"first", "Orders.csv": b"second"}
    left_out = put_files(tmp_path, files)
    assert left_out in ([], ["Orders.csv"])
    assert all((tmp_path / name).read_bytes() == files[name] for name in files if name not in left_out)


def test_read_only_files_are_removed(tmp_path):
    put_files(tmp_path, {"work/data/a.csv": b"x"})
    (tmp_path / "work/data/a.csv").chmod(stat.S_IREAD)
    remove_tree(tmp_path / "work")
    assert not list(tmp_path.iterdir())
