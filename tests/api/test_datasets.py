"""Datasets, transactions, files and folders, through the official SDK."""

import io

import polars as pl
import pytest

from tests.api.serving import refused

NOWHERE = "ri.foundry.main.dataset.nowhere"


@pytest.fixture
def sdk(server):
    return server.foundry.datasets.Dataset


def paths(sdk, dataset, **options):
    return sorted(file.path for file in sdk.File.list(dataset, **options))


def test_a_created_dataset_is_found_by_rid_path_and_folder(server, sdk, folder, dataset):
    filesystem = server.foundry.filesystem
    assert (sdk.get(dataset).name, sdk.get(dataset).parent_folder_rid) == ("orders", folder.rid)
    resource = filesystem.Resource.get_by_path(path=f"{folder.path}/orders")
    assert resource == filesystem.Resource.get(dataset)
    assert list(filesystem.Folder.children(folder.rid)) == [resource]
    kinds = [filesystem.Folder.get(rid).type for rid in (folder.rid, resource.project_rid, resource.space_rid)]
    assert kinds == ["FOLDER", "PROJECT", "SPACE"]
    assert str(resource.created_by) == str(server.foundry.admin.User.get_current().id)


def test_bad_names_and_places_are_refused(server, sdk, folder, dataset):
    filesystem = server.foundry.filesystem
    for name, parent, error in [
        ("orders", folder.rid, "ResourceNameAlreadyExists"),
        ("a/b", folder.rid, "InvalidDisplayName"),
        ("..", folder.rid, "InvalidDisplayName"),
        ("new", NOWHERE, "FolderNotFound"),
        ("new", dataset, "InvalidFolder"),
        ("new", folder.space_rid, "CreateFolderOutsideProjectNotSupported"),
    ]:
        with refused(error):
            sdk.create(parent_folder_rid=parent, name=name)
        with refused(error):
            filesystem.Folder.create(parent_folder_rid=parent, display_name=name)
    for path, error in [
        ("/", "GetRootFolderNotSupported"),
        ("/Lab", "GetSpaceResourceNotSupported"),
        ("/Lab/None", "PathNotFound"),
    ]:
        with refused(error):
            filesystem.Resource.get_by_path(path=path)
    with refused("DatasetNotFound"):
        sdk.get(NOWHERE)


def test_a_dataset_may_be_named_like_a_rid(sdk, folder, shared_workspace):
    rid = sdk.create(parent_folder_rid=folder.project_rid, name="ri.ght").rid
    name = shared_workspace.resources.dataset(rid).name
    shared_workspace.write(name, pl.DataFrame({"n": [1]}))
    assert len(paths(sdk, rid)) == 1


def test_a_transaction_shows_its_files_only_once_committed(sdk, dataset):
    assert sdk.Branch.get(dataset, "master").transaction_rid is None
    opened = sdk.Transaction.create(dataset, transaction_type="APPEND", branch_name="master")
    assert sdk.File.upload(dataset, "a.txt", b"one", transaction_rid=opened.rid).transaction_rid == opened.rid
    assert (opened.status, paths(sdk, dataset)) == ("OPEN", [])
    assert [(one.name, one.transaction_rid) for one in sdk.Branch.list(dataset)] == [("master", opened.rid)]
    with refused("OpenTransactionAlreadyExists"):
        sdk.Transaction.create(dataset, transaction_type="APPEND")
    with refused("OpenTransactionAlreadyExists"):
        sdk.File.upload(dataset, "b.txt", b"two")
    committed = sdk.Transaction.commit(dataset, opened.rid)
    assert committed == sdk.Transaction.get(dataset, opened.rid)
    assert (committed.status, paths(sdk, dataset)) == ("COMMITTED", ["a.txt"])
    assert sdk.Transaction.build(dataset, opened.rid, preview=True) is None
    with refused("TransactionNotOpen"):
        sdk.Transaction.abort(dataset, opened.rid)


def test_aborted_and_refused_uploads_leave_nothing_on_disk(sdk, dataset, shared_workspace):
    first = sdk.File.upload(dataset, "a.txt", b"one")
    before = set(shared_workspace.datasets.blobs.folder.iterdir())
    opened = sdk.Transaction.create(dataset, transaction_type="SNAPSHOT")
    sdk.File.upload(dataset, "b.txt", b"two", transaction_rid=opened.rid)
    assert sdk.Transaction.abort(dataset, opened.rid).status == "ABORTED"
    with refused("FileAlreadyExists"):
        sdk.File.upload(dataset, "a.txt", b"again", transaction_type="APPEND")
    with refused("TransactionNotOpen"):
        sdk.File.upload(dataset, "c.txt", b"late", transaction_rid=opened.rid)
    with refused("InvalidParameterCombination"):
        sdk.File.upload(dataset, "c.txt", b"both", transaction_rid=opened.rid, transaction_type="APPEND")
    with refused("Conjure:InvalidArgument"):
        sdk.File.upload(dataset, "c.parquet", b"not Parquet")
    assert sdk.Branch.get(dataset, "master").transaction_rid == first.transaction_rid
    assert set(shared_workspace.datasets.blobs.folder.iterdir()) <= before


def test_a_notebooks_open_transaction_cannot_be_closed_from_outside(sdk, dataset, shared_workspace):
    with shared_workspace.transaction(dataset, "SNAPSHOT") as transaction:
        with refused("CommitTransactionPermissionDenied"):
            sdk.Transaction.commit(dataset, transaction.rid)
        with refused("UploadFilePermissionDenied"):
            sdk.File.upload(dataset, "theirs", b"", transaction_rid=transaction.rid)
        transaction.write("mine", b"")
    assert paths(sdk, dataset) == ["mine"]


@pytest.mark.parametrize("path", ["in/a b.csv", "a/content", "x/upload", "100%2F+?#&.txt", "Zürich/貨物", "..\\up"])
def test_any_file_path_makes_the_round_trip(sdk, dataset, path):
    uploaded = sdk.File.upload(dataset, path, b"\x00\xff")
    assert (uploaded.path, uploaded.size_bytes) == (path, 2)
    assert sdk.File.get(dataset, path) == uploaded
    assert sdk.File.content(dataset, path) == b"\x00\xff"
    sdk.File.delete(dataset, path)
    assert paths(sdk, dataset) == []


@pytest.mark.parametrize("path", ["../catalog.sqlite", "/top", "a//b", "a/./b", "a\0b", "x" * 2000], ids=range(6))
def test_a_file_path_never_reaches_the_disk(sdk, dataset, path):
    with refused("InvalidFilePath"):
        sdk.File.upload(dataset, path, b"x")
    with refused("FileNotFoundOnBranch"):
        sdk.File.content(dataset, path)
    assert list(sdk.transactions(dataset, preview=True)) == []


def test_views_and_ranges_of_files(sdk, dataset):
    a, b = (sdk.File.upload(dataset, path, b"old").transaction_rid for path in ("in/a", "b"))
    sdk.File.upload(dataset, "in/a", b"new")
    sdk.File.delete(dataset, "b")
    types = [one.transaction_type for one in sdk.transactions(dataset, page_size=3, preview=True)]
    assert types == ["DELETE", "UPDATE", "UPDATE", "UPDATE"]
    assert len(list(sdk.Branch.transactions(dataset, "master", page_size=1, preview=True))) == 4
    assert sdk.File.content(dataset, "in/a") == b"new"
    assert sdk.File.content(dataset, "in/a", end_transaction_rid=b) == b"old"
    assert paths(sdk, dataset, end_transaction_rid=b, page_size=1) == ["b", "in/a"]
    assert paths(sdk, dataset, end_transaction_rid=b, path_prefix="in/") == ["in/a"]
    assert paths(sdk, dataset, start_transaction_rid=b, end_transaction_rid=b) == ["b"]
    with refused("FileNotFoundOnTransactionRange"):
        sdk.File.get(dataset, "b", end_transaction_rid=a)
    with refused("FileNotFoundOnBranch"):
        sdk.File.delete(dataset, "b")


def test_files_are_dropped_only_in_a_delete_transaction(sdk, dataset):
    sdk.File.upload(dataset, "a", b"")
    update = sdk.Transaction.create(dataset, transaction_type="UPDATE").rid
    with refused("InvalidTransactionType"):
        sdk.File.delete(dataset, "a", transaction_rid=update)
    sdk.Transaction.abort(dataset, update)
    delete = sdk.Transaction.create(dataset, transaction_type="DELETE").rid
    sdk.File.delete(dataset, "a", transaction_rid=delete)
    assert paths(sdk, dataset) == ["a"]
    sdk.Transaction.commit(dataset, delete)
    assert paths(sdk, dataset) == []


def test_a_large_file_arrives_whole(sdk, dataset):
    content = io.BytesIO()
    pl.select(n=pl.int_range(500_000).hash()).write_parquet(content)
    sdk.File.upload(dataset, "large.parquet", content.getvalue())
    assert sdk.File.content(dataset, "large.parquet") == content.getvalue()
    assert sdk.read_table(dataset, format="ARROW").to_pyarrow().num_rows == 500_000


def test_there_is_only_the_default_branch(sdk, dataset):
    with refused("BranchAlreadyExists"):
        sdk.Branch.create(dataset, name="master")
    with refused("CreateBranchPermissionDenied"):
        sdk.Branch.create(dataset, name="feature/x")
    with refused("DeleteBranchPermissionDenied"):
        sdk.Branch.delete(dataset, "master")
    with refused("BranchNotFound"):
        sdk.Branch.get(dataset, "feature/x")
    with refused("BranchNotFound"):
        sdk.File.upload(dataset, "a", b"", branch_name="feature/x")


def test_the_trash_frees_a_path_and_gives_everything_back(server, sdk, folder, dataset):
    resources = server.foundry.filesystem.Resource
    sdk.File.upload(dataset, "kept", b"")
    earlier = sdk.create(parent_folder_rid=folder.rid, name="earlier").rid
    resources.delete(earlier)
    resources.delete(folder.rid)
    assert [resources.get(rid).trash_status for rid in (folder.rid, dataset)] == [
        "DIRECTLY_TRASHED",
        "ANCESTOR_TRASHED",
    ]
    with refused("DatasetNotFound"):
        sdk.File.upload(dataset, "more", b"")
    with refused("ResourceNotDirectlyTrashed"):
        resources.restore(dataset)
    usurper = sdk.create(parent_folder_rid=folder.parent_folder_rid, name=folder.display_name).rid
    with refused("ResourceNameAlreadyExists"):
        resources.restore(folder.rid)
    resources.delete(usurper)
    resources.restore(folder.rid)
    assert paths(sdk, dataset) == ["kept"]
    assert resources.get(earlier).trash_status == "DIRECTLY_TRASHED"
