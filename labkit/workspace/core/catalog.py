"""The SQLite file that records everything about a workspace but its rows."""

import shutil
import sqlite3
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from labkit.errors import LabkitError
from labkit.workspace.core import formats
from labkit.workspace.core.clock import Clock
from labkit.workspace.core.interrupts import block, uninterrupted

FILE_NAME = "catalog.sqlite"
RID_SERVICES = {
    "folder": "compass",
    "schedule": "scheduler",
    "schedule-version": "scheduler",
    "run": "scheduler",
    "ontology": "ontology",
    "object-type": "ontology",
    "action-type": "ontology",
    "action": "actions",
}


class Catalog:
    def __init__(self, folder: Path, clock: Clock, scratch: str | None) -> None:
        self.folder = folder
        self.clock = clock
        self.durable = scratch is None
        self._local = threading.local()
        self._open_files = ExitStack()  # which must not refer to the catalog, since a finalizer holds it
        self._writing = threading.RLock()  # threads queue here, which is fairer than SQLite's polling
        self._presence: FileLock | None = None
        self._locks = folder / "locks"
        self._locks.mkdir(parents=True, exist_ok=True)
        with uninterrupted(), FileLock(self._locks / "setup"):
            self._set_up(uuid.uuid5(uuid.NAMESPACE_OID, scratch) if scratch else uuid.uuid4())
            for owner in self._locks.glob("?" * 32):  # a killed process leaves its own behind
                if self.is_gone(owner.name):
                    self.remove_lock(owner.name)

    def _set_up(self, salt: uuid.UUID) -> None:
        try:
            stored = self.value("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            raise LabkitError(f"{self.folder / FILE_NAME} is not a workspace catalog: {error}.") from None
        formats.bring_up_to_date(self.connection, stored, self.folder, salt)

    @property
    def connection(self) -> sqlite3.Connection:
        """This thread's own connection, opened on first use."""
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = sqlite3.connect(
                self.folder / FILE_NAME, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._open_files.callback(connection.close)
            connection.row_factory = sqlite3.Row
            connection.execute(f"PRAGMA synchronous = {'FULL' if self.durable else 'OFF'}")
            self._local.connection = connection
        return connection

    def atomic(self) -> AbstractContextManager[None]:
        """A block whose changes all happen or none do, alone among the workspace's writers. It nests."""
        return self._savepoint() if self.connection.in_transaction else self._transaction()

    @block
    def _transaction(self) -> Iterator[None]:
        connection = self.connection
        actions: list[Callable[[], None]] = []
        self._local.after_commit = actions
        with self._writing:
            try:
                connection.execute("BEGIN IMMEDIATE")
                yield
                connection.execute("COMMIT")
            finally:
                connection.rollback()  # after a commit it does nothing
        for action in actions:
            action()

    @block
    def _savepoint(self) -> Iterator[None]:
        connection = self.connection
        earlier = len(self._local.after_commit)
        try:
            connection.execute("SAVEPOINT inner")
            yield
            connection.execute("RELEASE inner")
        except BaseException:
            del self._local.after_commit[earlier:]
            with suppress(sqlite3.OperationalError):  # Ctrl+C can come before it is made, or after its release
                connection.execute("ROLLBACK TO inner")
                connection.execute("RELEASE inner")
            raise

    def after_commit(self, action: Callable[[], None]) -> None:
        """Puts off what no rollback could undo until the outermost `atomic` block has committed."""
        self._local.after_commit.append(action)

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        return self.connection.execute(sql, values).fetchall()

    def row(self, sql: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def value(self, sql: str, *values: object) -> Any:
        row = self.row(sql, *values)
        return None if row is None else row[0]

    def execute(self, sql: str, *values: object) -> None:
        self.connection.execute(sql, values)

    def insert(self, table: str, **values: object) -> None:
        marks = ", ".join("?" * len(values))
        self.execute(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})", *values.values())

    def update(self, table: str, rid: str, **values: object) -> None:
        assignments = ", ".join(f"{column} = ?" for column in values)
        self.execute(f"UPDATE {table} SET {assignments} WHERE rid = ?", *values.values(), rid)

    def now(self) -> float:
        return self.clock.now.timestamp()

    def sequence(self) -> int:
        return int(self.value("UPDATE identity SET counter = counter + 1 RETURNING counter"))

    def new_uuid(self) -> str:
        """A UUID that follows from the salt, so the same steps in a scratch workspace give the same RIDs."""
        salt, counter = self.rows("UPDATE identity SET counter = counter + 1 RETURNING salt, counter")[0]
        return str(uuid.uuid5(uuid.UUID(salt), str(counter)))

    def new_rid(self, kind: str) -> str:
        return f"ri.{RID_SERVICES.get(kind, 'foundry')}.main.{kind}.{self.new_uuid()}"

    def announce(self, event: str, subject: str) -> None:
        """Records that something which a trigger can watch has just happened."""
        self.execute("INSERT OR REPLACE INTO events VALUES (?, ?, ?)", event, subject, self.sequence())

    @property
    def owner(self) -> str:
        """The name of a lock held until this catalog closes or its process dies, however it dies."""
        with self._writing:
            if self._presence is None:
                with uninterrupted(), FileLock(self._locks / "setup"):  # or it could be cleared before it is held
                    presence = FileLock(self._locks / uuid.uuid4().hex, thread_local=False)
                    presence.acquire()
                    self._open_files.callback(_leave, presence)
                    self._presence = presence
            return Path(self._presence.lock_file).name

    @block
    def try_lock(self, name: str) -> Iterator[bool]:
        """Holds the named lock if no other thread or process does, and gives whether it was free. It never waits."""
        lock = FileLock(self._locks / Path(name).name, blocking=False)
        try:
            with uninterrupted(), suppress(Timeout):
                lock.acquire()
            yield lock.is_locked
            with uninterrupted():
                lock.release()
        finally:
            lock.release()  # after an error, or Ctrl+C just before the release above

    def remove_lock(self, name: str) -> None:
        _remove_lock(self._locks / Path(name).name)

    def is_gone(self, owner: str) -> bool:
        with self.try_lock(owner) as is_free:
            return is_free

    def close(self) -> None:
        self._open_files.close()
        self._local = threading.local()
        self._presence = None

    __del__ = close

    def delete_afterwards(self, folder: Path) -> None:
        """Deletes a folder once nothing refers to this catalog, or Python ends."""
        weakref.finalize(self, _delete, folder, self._open_files)


def _delete(folder: Path, open_files: ExitStack) -> None:
    open_files.close()  # Windows deletes no file that is open
    shutil.rmtree(folder, ignore_errors=True)


def _leave(presence: FileLock) -> None:
    presence.release()
    _remove_lock(Path(presence.lock_file))


def _remove_lock(path: Path) -> None:
    with suppress(OSError):  # it has gone already, or on Windows another process is looking at it
        path.unlink()
