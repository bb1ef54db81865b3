"""Object types, and their objects: the rows of a backing dataset, with the edits laid over them.

An edit wins over the dataset, for just the properties that it set. A created or deleted object ignores the dataset.
Nothing is indexed, so an object is never older than its dataset, and a rebuild has nothing to carry over.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any
from weakref import WeakKeyDictionary

import polars as pl

from labkit.errors import Conflict, NotFound, Refused
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.datasets.history import DatasetView
from labkit.workspace.datasets.writing import Datasets
from labkit.workspace.ontology.values import coerce, dtype_of, dumps, no_such, plain, type_of

Object = dict[str, Any]
KEY_TYPES = ("string", "integer", "long", "date")
_sound_keys: dict[str, tuple[str, ...]] = {}  # for each backing dataset, the key and files last seen to be sound
_last_overlays: WeakKeyDictionary[Catalog, tuple[object, "Overlay"]] = WeakKeyDictionary()


class EditKind(StrEnum):
    CREATE = "create"
    MODIFY = "modify"
    DELETE = "delete"


@dataclass
class Edit:
    object_type: str
    key: Any
    kind: EditKind
    properties: Object
    previous: Object = field(default_factory=dict)  # the whole object, before


@dataclass(frozen=True, repr=False)
class ObjectType:
    """A kind of object: the dataset that backs it, its primary key and its properties."""

    rid: str
    name: str
    backed_by: str
    primary_key: str
    title: str
    properties: dict[str, str]  # the type of each
    edit_only: list[str]  # those that no column backs

    @property
    def key_type(self) -> str:
        return self.properties[self.primary_key]

    def type_of(self, name: str) -> str:
        if name not in self.properties:
            about = {"objectType": self.name, "properties": [name]}
            raise no_such(f"{self.name} property", name, self.properties, "PropertiesNotFound", **about)
        return self.properties[name]

    def typed(self, properties: Mapping[str, Any]) -> Object:
        return {name: coerce(value, self.type_of(name), f"{self.name}.{name}") for name, value in properties.items()}

    def missing(self, key: object, error: str = "ObjectNotFound", **parameters: object) -> NotFound:
        message = f"There is no {self.name} whose {self.primary_key} is {plain(key)!r:.80}. Give one that exists."
        return NotFound(message, error, objectType=self.name, primaryKey={self.primary_key: plain(key)}, **parameters)

    def __repr__(self) -> str:
        listed = ", ".join(f"{name} (edit-only)" if name in self.edit_only else name for name in self.properties)
        return f"Object type {self.name}, backed by {self.backed_by}, with the key {self.primary_key}\n  {listed}"


class Objects:
    def __init__(self, datasets: Datasets, newest_edit: Callable[[], int]) -> None:
        self.datasets = datasets
        self.catalog = datasets.catalog
        self._newest_edit = newest_edit

    def types(self) -> dict[str, ObjectType]:
        rows = self.catalog.rows("SELECT name, definition FROM object_types ORDER BY name")
        return {name: ObjectType(**json.loads(definition)) for name, definition in rows}

    def type(self, name: str) -> ObjectType:
        types = self.types()
        if str(name) not in types:
            raise no_such("object type", name, types, "ObjectTypeNotFound", objectType=name)
        return types[name]

    def describe(self, name: str, backed_by: str, *, key: str, title: str, edit_only: Mapping[str, str]) -> ObjectType:
        """The object type that a dataset would back. It has no RID until it is saved."""
        if not isinstance(name, str) or not re.fullmatch("[A-Z][A-Za-z0-9]{0,99}", name):
            raise Refused(f"An object type is named in letters and digits, with a capital first; {name!r} is not.")
        if not isinstance(key, str):
            raise Refused("An object's primary key is one column, given by name. Join several into one first.")
        if not isinstance(edit_only, Mapping):
            raise Refused('edit_only gives each property its type, as in edit_only={"status": "string"}.')
        view = self.datasets.history(backed_by).view()
        dataset = view.history.dataset.name
        properties = {}
        for column, dtype in view.schema.items():
            if (type := type_of(dtype)) is None:
                raise Refused(f"{column} of {dataset} is {dtype}, which no property can be. Cast or drop the column.")
            properties[column] = type
        for added, type in edit_only.items():
            if added in properties:
                raise Refused(
                    f"{added} is a column of {dataset}, so it is a property already. Leave it out of edit_only."
                )
            properties[added] = str(type_of(dtype_of(str(type))))
        if odd := [one for one in properties if not isinstance(one, str) or re.match(r"__|[*^]|$", one)]:
            raise Refused(f"{odd[0]!r} cannot name a property, whose name does not start with __, * or ^. Rename it.")
        described = ObjectType(
            rid="",
            name=name,
            backed_by=dataset,
            primary_key=key,
            title=title,
            properties=properties,
            edit_only=list(edit_only),
        )
        if described.type_of(key) not in KEY_TYPES or key in edit_only:
            raise Refused(f"A primary key is a column of {dataset} with one of these types: {', '.join(KEY_TYPES)}.")
        described.type_of(title)
        self._require_sound_key(described, view)
        return described

    def save(self, new: ObjectType, user: str, *, drop_edits: bool) -> ObjectType:
        """Replaces the type of the same name, whose edits it keeps."""
        with self.catalog.atomic():
            old = self.types().get(new.name)
            resources = self.datasets.resources
            projects = [resources.project_of(one.backed_by) for one in (old, new) if one]
            resources.users.require_editor(user, projects, "EditObjectTypePermissionDenied")
            if drop_edits:
                self.catalog.execute("DELETE FROM object_edits WHERE object_type = ?", new.name)
            elif old and (edits := self._edits(old)):
                needed = {old.primary_key}.union(*(edit.properties for edit in edits))
                changed = [name for name in sorted(needed) if new.properties.get(name) != old.properties[name]]
                if changed or old.primary_key != new.primary_key:
                    raise Conflict(
                        f"{new.name} has edits that need {(changed or [old.primary_key])[0]} to stay as it is. "
                        "Keep it, or pass drop_edits=True to discard them all."
                    )
            rid = old.rid if old else self.catalog.new_rid("object-type")
            definition = dumps(asdict(new) | {"rid": rid})
            self.catalog.execute("INSERT OR REPLACE INTO object_types VALUES (?, ?, ?)", new.name, rid, definition)
            return self.type(new.name)

    def _backing(self, type: ObjectType, view: DatasetView) -> pl.LazyFrame:
        schema = view.schema
        columns: list[str | pl.Expr] = []
        for name, kind in type.properties.items():
            dtype = dtype_of(kind)
            if name in type.edit_only:
                columns.append(pl.lit(None, dtype).alias(name))
            elif name in schema and (type_of(schema[name]) == kind or schema[name] == pl.Null):
                columns.append(name if schema[name] == dtype else pl.col(name).cast(dtype))
            else:
                raise Conflict(
                    f"{type.backed_by} no longer has {name} as {kind}, which {type.name} needs. "
                    "Put the column back, or create the object type again; its edits are kept.",
                    "ObjectTypeNotSynced",
                    objectType=type.name,
                )
        return view.scan().select(columns)

    def _require_sound_key(self, type: ObjectType, view: DatasetView) -> None:
        state = (type.primary_key, *(file.blob for file in view.files()))
        if _sound_keys.get(type.backed_by) != state:
            keys = self._backing(type, view).select(type.primary_key)
            _require_unique(type, keys.collect(engine="in-memory").to_series())
            _sound_keys[type.backed_by] = state

    def _edits(self, type: ObjectType, keys: list[Any] | None = None) -> list[Edit]:
        """Returns what actions have made of the type's objects, or of those with these keys."""
        if keys is None:
            rows = self.catalog.rows("SELECT * FROM object_edits WHERE object_type = ? ORDER BY key", type.name)
        else:
            rows = self.catalog.rows(
                "SELECT * FROM object_edits WHERE object_type = ? AND key IN (SELECT value FROM json_each(?))"
                " ORDER BY key",
                type.name,
                dumps([dumps(key) for key in keys]),
            )
        return [
            Edit(
                object_type=type.name,
                key=coerce(json.loads(row["key"]), type.key_type, "key"),
                kind=EditKind(row["kind"]),
                properties=type.typed(json.loads(row["properties"])),
            )
            for row in rows
        ]

    def scan(self, type: ObjectType) -> pl.LazyFrame:
        """Returns the objects in the dataset's order, then those that actions made."""
        view = self.datasets.history(type.backed_by).view()
        self._require_sound_key(type, view)
        return self._overlay(type).over(self._backing(type, view))

    def _overlay(self, type: ObjectType) -> "Overlay":
        """Returns the type's edits as frames, which are kept from one page of a listing to the next."""
        # Edits change in two ways: one joins the log, or all are dropped.
        has_edits = bool(self.catalog.row("SELECT 1 FROM object_edits WHERE object_type = ? LIMIT 1", type.name))
        state = (type, self._newest_edit(), has_edits)
        kept_state, overlay = _last_overlays.get(self.catalog, (None, None))
        if overlay is None or kept_state != state:
            overlay = Overlay(type, self._edits(type))
            _last_overlays[self.catalog] = (state, overlay)
        return overlay

    def find(self, type: ObjectType, keys: Iterable[Any]) -> dict[Any, Object]:
        """Returns the objects that exist among these keys, by key."""
        keys = list(keys)
        key = type.primary_key
        backing = self._backing(type, self.datasets.history(type.backed_by).view())
        is_wanted = pl.col(key).is_in(pl.lit(keys, pl.List(dtype_of(type.key_type))))
        rows = backing.filter(is_wanted).collect(engine="in-memory")
        _require_unique(type, rows[key])
        if edits := self._edits(type, keys):
            rows = Overlay(type, edits).over(rows.lazy()).collect(engine="in-memory")
        return {row[key]: row for row in rows.to_dicts()}

    def write(self, edit: Edit) -> None:
        """Adds an edit to what earlier ones made of its object."""
        key = dumps(edit.key)
        kind = edit.kind
        properties = edit.properties
        before = self.catalog.row("SELECT * FROM object_edits WHERE object_type = ? AND key = ?", edit.object_type, key)
        if before and kind is EditKind.MODIFY:
            kind = before["kind"]
            properties = json.loads(before["properties"]) | properties
        query = "INSERT OR REPLACE INTO object_edits VALUES (?, ?, ?, ?)"
        self.catalog.execute(query, edit.object_type, key, kind, dumps(properties))


def _require_unique(type: ObjectType, keys: pl.Series) -> None:
    if keys.null_count():
        fault = f"is null in {keys.null_count():,} of its rows"
    elif keys.n_unique() < keys.len():
        fault = f"repeats, as {plain(keys.filter(keys.is_duplicated()).min())!r:.80} does"
    else:
        return
    raise Conflict(
        f"{type.backed_by} cannot back {type.name}: its primary key {type.primary_key} {fault}. "
        "An object is one row, so build the dataset with one row for each key.",
        "ObjectTypeNotSynced",
        objectType=type.name,
    )


class Overlay:
    """Edits as frames, ready to lay over a dataset's rows."""

    def __init__(self, type: ObjectType, edits: list[Edit]) -> None:
        def column(name: str, values: Iterable[Any]) -> pl.Series:
            return pl.Series(name, list(values), dtype_of(type.properties[name]))

        key = type.primary_key
        modified = [edit for edit in edits if edit.kind is EditKind.MODIFY]
        created = [edit.properties for edit in edits if edit.kind is EditKind.CREATE]
        names = sorted({name for edit in modified for name in edit.properties})
        self.type = type
        self.changed = names
        self.changes = pl.DataFrame(
            [column(key, (edit.key for edit in modified))]
            + [column(name, (edit.properties.get(name) for edit in modified)).alias(f"__to {name}") for name in names]
            + [pl.Series(f"__set {name}", [name in edit.properties for edit in modified]) for name in names]
        )
        self.replaced = column(key, (edit.key for edit in edits if edit.kind is not EditKind.MODIFY))
        self.created = pl.DataFrame([column(name, (one.get(name) for one in created)) for name in type.properties])

    def over(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        key = self.type.primary_key
        if self.changed:
            winners = (
                pl.when(f"__set {name}").then(f"__to {name}").otherwise(name).alias(name) for name in self.changed
            )
            rows = rows.join(self.changes.lazy(), on=key, how="left", maintain_order="left").with_columns(winners)
        if self.replaced.len():
            rows = rows.filter(~pl.col(key).is_in(self.replaced.implode()))
        rows = rows.select(*self.type.properties)
        return pl.concat([rows, self.created.lazy()]) if self.created.height else rows
