"""Files that something else holds open. Where that stops nothing, the refusal that Windows gives is stood in for."""

import os
import shutil
import threading

import pytest

from labkit import disk


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path):
    path = tmp_path / "grades.csv"
    disk.write_atomically(path, b"old")
    with path.open("rb") as reader:
        threading.Timer(0.05, reader.close).start()
        disk.write_atomically(path, b"new")
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize(("refusals", "content"), [(3, b"new"), (99, b"old")])
def test_a_refused_replace_is_tried_again_and_leaves_no_part(tmp_path, monkeypatch, refusals, content):
    def refusing(source, target):
        if next(tries, None) is not None:
            raise PermissionError
        replace(source, target)

    path = tmp_path / "grades.csv"
    path.write_bytes(b"old")
    tries = iter(range(refusals))
    replace = os.replace
    monkeypatch.setattr(os, "replace", refusing)
    monkeypatch.setattr(disk, "PAUSES", [0] * 5)
    if content == b"old":
        with pytest.raises(PermissionError):
            disk.write_atomically(path, b"new")
    else:
        disk.write_atomically(path, b"new")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == {path: content}


def test_a_folder_that_cannot_be_deleted_is_not_used_again(tmp_path, monkeypatch):
    first = disk.fresh_folder(tmp_path / "drill")
    (first / "evidence").touch()
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *arguments, **options: None)
        second = disk.fresh_folder(tmp_path / "drill")
    assert not list(second.iterdir())
    assert disk.latest_folder(tmp_path / "drill") == second
    third = disk.fresh_folder(tmp_path / "drill")
    assert list((tmp_path / "drill").rglob("*")) == [third]
