"""What a SQL statement names and does, as DuckDB's own parser sees it."""

import json
from collections.abc import Iterator, Set
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import duckdb

from labkit.errors import Refused
from labkit.workspace.workloads.engine import connect, open_without_threads

Node = dict[str, Any]
Path = tuple[str, ...]

MAX_LENGTH = 200_000
ROW_MAKERS = {"unnest", "range", "generate_series", "json_each", "json_tree"}
ENGINE_FUNCTIONS = ("current_setting", "getvariable", "get_block_size", "json_serialize_", "pg_", "sleep_", "write_log")
CLOCK_WORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
UNREPEATABLE = {
    *("now", "today", "ago", "transaction_timestamp", "get_current_time", "get_current_timestamp"),
    *("current_localtime", "current_localtimestamp", "random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid"),
    *CLOCK_WORDS,
}
AGGREGATE_MACROS = {"geomean", "geometric_mean", "wavg", "weighted_avg", "json_group_array", "json_group_object"}
# The sides of a join whose rows give the same result however they are split into batches.
DRIVING_SIDES = {
    "INNER": ("left", "right"),
    "LEFT": ("left",),
    "SEMI": ("left",),
    "ANTI": ("left",),
    "RIGHT": ("right",),
}


def _refuse(message: str) -> Refused:
    return Refused(message, "InvalidWorkloadSql")


@contextmanager
def _within_depth() -> Iterator[None]:
    try:
        yield
    except (RecursionError, duckdb.SerializationException):
        raise _refuse("The SQL is nested too deeply. Shorten its longest chain of operators or WITH names.") from None


@cache
def _aggregates() -> set[str]:
    with connect() as database:
        rows = database.sql("SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'").fetchall()
    return {name for (name,) in rows} | AGGREGATE_MACROS


def _walk(tree: object, *, skip: Set[str] = frozenset()) -> Iterator[Node]:
    pending = [tree]
    while pending:
        if isinstance(item := pending.pop(), dict):
            yield item
            pending += [child for key, child in item.items() if key not in skip]
        elif isinstance(item, list):
            pending += item


def _folded(*names: str) -> Path:
    """Lowers the names as DuckDB does, which ignores the case of ASCII letters only."""
    return tuple(name.encode().lower().decode() for name in names)


def _path(table: Node) -> Path:
    return _folded(*table["qualified_name"]["path"])


def _link(tree: object, scope: dict[Path, Node]) -> None:
    """Gives each use of a WITH name its query, as `inline`. What is left without one is a table."""
    if isinstance(tree, dict):
        if tree.get("type") == "BASE_TABLE" and _path(tree) in scope:
            tree["inline"] = scope[_path(tree)]
            return
        for entry in tree.get("cte_map", {}).get("map", []):
            _link(entry["value"], scope)
            scope = scope | {_folded(entry["key"]): entry["value"]["query_node"]}
        for key, child in tree.items():
            is_recursion = key == "right" and "cte_name" in tree
            if key != "cte_map":
                _link(child, scope | {_folded(tree["cte_name"]): {}} if is_recursion else scope)
    elif isinstance(tree, list):
        for item in tree:
            _link(item, scope)


class Statement:
    """One SELECT, which reads tables and nothing else."""

    def __init__(self, tree: Node, canonical: str) -> None:
        self.tree = tree
        self.canonical = canonical  # its text without layout or comments
        _link(tree, {})
        nodes = list(_walk(tree, skip={"inline"}))
        for node in nodes:
            self._require_closed(node)
        self.tables = {_path(node) for node in nodes if node.get("type") == "BASE_TABLE" and "inline" not in node}
        self.inline = {entry["key"].lower() for node in nodes for entry in node.get("cte_map", {}).get("map", [])}
        self.parameters = {node["identifier"].lower() for node in nodes if node.get("class") == "PARAMETER"}
        self.unrepeatable = sorted(filter(None, map(_unrepeatable, nodes)))

    @staticmethod
    def _require_closed(node: Node) -> None:
        kind = str(node.get("type"))
        function = node.get("function_name", "").lower()
        if kind == "TABLE_FUNCTION" and (name := node["function"].get("function_name", "").lower()) not in ROW_MAKERS:
            raise _refuse(
                f"The SQL reads only its declared tables, not {name}(). Land the data, and list it in `tables`."
            )
        if kind == "SHOW_REF" or function.startswith(ENGINE_FUNCTIONS):
            raise _refuse(
                f"The SQL reads only its declared tables. Take out {function or 'SHOW, DESCRIBE or SUMMARIZE'}."
            )
        if kind.endswith("_QUERY_NODE"):
            raise _refuse(
                f"A task only selects: its `publish` rule does the writing. Take out {kind.partition('_')[0]}."
            )

    @_within_depth()
    def reads(self, source: Set[Path]) -> bool:
        """Whether it reads the source under any of these names. A WITH that nothing uses does not count."""
        return _Batching(source, may_qualify=False).reads(self.tree)

    @_within_depth()
    def across_rows(self, source: Set[Path], *, may_qualify: bool) -> str | None:
        """What, if anything, makes the result depend on how the source's rows are split into batches."""
        return _Batching(source, may_qualify=may_qualify).fault(self.tree)


def _unrepeatable(node: Node) -> str | None:
    name = node.get("function_name", "").lower()
    if name in UNREPEATABLE or (name == "age" and len(node.get("arguments", ())) == 1):
        return f"{name}()"
    word = ".".join(node.get("column_names", ())).lower()
    return word if word in CLOCK_WORDS else None


class _Batching:
    def __init__(self, source: Set[Path], *, may_qualify: bool) -> None:
        self.source = source
        self.may_qualify = may_qualify
        self._known: dict[tuple[str, int], Any] = {}  # a WITH may be used many times over

    def reads(self, tree: object) -> bool:
        tables = (node for node in _walk(tree, skip={"cte_map", "inline"}) if node.get("type") == "BASE_TABLE")
        return any(
            self._once("reads", one["inline"]) if "inline" in one else _path(one) in self.source for one in tables
        )

    def _once(self, question: str, query: Node) -> Any:
        key = (question, id(query))
        if key not in self._known:
            self._known[key] = getattr(self, question)(query)
        return self._known[key]

    def fault(self, node: Node) -> str | None:
        """Names what keeps a query, or a part of a FROM, from passing the source's rows through one by one."""
        for modifier in node.get("modifiers", ()):
            if modifier["type"] != "ORDER_MODIFIER":
                return str(modifier["type"].partition("_")[0])
        if "sample" in node:
            return "a sample"
        match node["type"]:
            case "BASE_TABLE":
                return self._once("fault", node["inline"]) if "inline" in node else None
            case "SUBQUERY":
                return self.fault(node["subquery"]["node"])
            case "SELECT_NODE":
                return self._select_fault(node) or self.fault(node["from_table"])
            case "JOIN":
                return self._join_fault(node)
            case "SET_OPERATION_NODE" if node["setop_type"].startswith("UNION") and node["setop_all"]:
                if not all(map(self.reads, node["children"])):
                    return "a UNION ALL with rows from elsewhere"
                return next(filter(None, map(self.fault, node["children"])), None)
            case "PIVOT" if not node.get("aggregates"):
                return self.fault(node["source"])
        return str(node.get("setop_type") or ("PIVOT" if node["type"] == "PIVOT" else "a recursive WITH"))

    def _select_fault(self, select: Node) -> str | None:
        clauses = {key: clause for key, clause in select.items() if key not in ("from_table", "cte_map")}
        if self.reads(clauses):
            return "a subquery"
        if select.keys() & {"group_expressions", "having"} or select["aggregate_handling"] != "STANDARD_HANDLING":
            return "GROUP BY"
        for node in _walk(clauses, skip={"subquery", "qualify"} if self.may_qualify else {"subquery"}):
            name = node.get("function_name", "").lower()
            if node.get("class") == "WINDOW":
                return f"{name}() OVER"
            if name and name in _aggregates():
                return f"{name.removesuffix('_star')}()"
        return None

    def _join_fault(self, join: Node) -> str | None:
        sides = [side for side in ("left", "right") if self.reads(join[side])]
        if len(sides) != 1 or self.reads(join.get("condition")):
            return "a join to itself"
        allowed = {"POSITIONAL": (), "ASOF": ("left",)}.get(join["ref_type"], sides)
        if sides[0] not in allowed or sides[0] not in DRIVING_SIDES.get(join["join_type"], ()):
            return "a join that the source does not drive"
        return self.fault(join[sides[0]])


@lru_cache(128)
def parse(sql: str) -> Statement:
    if len(sql) > MAX_LENGTH:
        raise _refuse(f"A task's SQL has at most {MAX_LENGTH:,} characters. Move long lists of values into a table.")
    with _within_depth(), connect() as database:
        serialize = "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true)"
        parsed = json.loads(database.execute(serialize, [sql]).fetchall()[0][0])
        if parsed.get("error_type") == "parser":
            fault = parsed["error_message"]
            advice = " A parameter is written $name." if "{" in sql else ""
            if 'near "/"' in fault:  # DuckDB names the token nowhere else
                advice += " In SQL, the dataset a/b is written a.b."
            raise _refuse(f"The SQL cannot be parsed: {fault}.{advice}")
        if len(parsed.get("statements", ())) != 1:
            advice = " A PIVOT must list its values with IN (…)." if "pivot" in sql.lower() else ""
            raise _refuse(f"A task's SQL is exactly one SELECT: its `publish` rule does the writing.{advice}")
        canonical = database.execute("SELECT json_deserialize_sql(json_serialize_sql(?))", [sql]).fetchall()[0][0]
        return Statement(parsed["statements"][0]["node"], canonical)


def prepare_for_forks() -> None:
    """Does once what each fork of this process would do before its first statement. It starts no thread."""
    open_without_threads()
    _aggregates()
    parse("SELECT 1")
    open_without_threads()  # the first is now closed, and would spill into this process's folder
