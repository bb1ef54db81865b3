"""Small mechanical edits of a solution's code, each of which makes one slip that a learner might.

A learner whose table equals an edit's has made that slip, or one with the same effect, so each is worded by its effect.
The words name columns at most: never a value or a line of the solution.
"""

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labkit.checks.diagnosis import Slip

# A mistake's name, and what the learner is told that they did. {} stands for the columns concerned: " (see price)".
UNMATCHED_DROPPED = (
    "unmatched rows dropped",
    "dropping the rows with no match in the join{}, as an inner join does, or a later step that drops their nulls",
)
UNMATCHED_KEPT = ("unmatched rows kept", "keeping the rows with no match in the join{}, as a left join does")
OTHER_SIDE = ("join reversed", "keeping the matched rows for the unmatched ones, or the reverse, in the join{}")
PART_OF_KEY = ("join on part of the key", "leaving a column out of the key of the join{}")
BOUNDARY = (
    "boundary",
    "putting equal values on the wrong side of the comparison{}: > for >=, < for <=, or the reverse",
)
AND_OR = ("and for or", "mixing up 'and' with 'or' in the condition{}")
UNFILTERED = ("rows not filtered out", "leaving out a filter{}")
PARTLY_FILTERED = ("condition left out", "leaving out the part of a condition{}")
NULLS_KEPT = ("null rows kept", "keeping the rows that have a null{}")
NULLS_DROPPED = ("null rows dropped", "dropping the rows whose key is null, as pandas' groupby does by default")
REPEATS_KEPT = ("repeats kept", "not dropping the repeated rows{}")
REPEATS_DROPPED = ("repeats dropped", "dropping repeated rows that should all count")
UNFILLED = ("nulls not filled", "not filling the nulls{}")
UNCOVERED = ("a case not covered", "giving no value to the rows that meet none of the conditions{}")
UNSTRIPPED = ("keys not cleaned", "not stripping the stray spaces{}")
UNFOLDED = ("keys not cleaned", "not bringing text to one case{}")
UNSORTED = ("not sorted", "not sorting the rows{} before a step that depends on their order")
OTHER_END = ("wrong row of several", "taking rows from the wrong end of their order{}")
NOT_DISTINCT = ("wrong aggregate", "counting every row where only distinct values should count{}")
WHOLE_DIVISION = ("fraction lost", "a division that drops its fraction{}")
WRONG_WAY_ROUND = ("operands swapped", "a subtraction or a division that is the wrong way round{}")

NO_WINDOW = ("window left out", "working over the whole table what should be worked within each group{}")
PLUS_MINUS = ("wrong sign", "adding where it should subtract, or the reverse{}")
NO_FACTOR = ("factor left out", "leaving out a factor of a product{}")
NO_TERM = ("term left out", "leaving out a term of a sum or a difference{}")
NO_DIVISOR = ("not scaled", "not dividing by a fixed number{}, as by 100 for a percentage or 1,000 for a larger unit")
TOO_FEW_COLUMNS = ("too coarse a grain", "telling repeated rows by too few columns{}")
NO_COPY_KEPT = ("repeats dropped", "dropping every copy of a repeated row{}, where one should stay")
SIGN_DROPPED = ("wrong sign", "dropping the sign of a value{} that should be held at its limit")

Kind = tuple[str, str]

# The methods that a learner might leave out.
STEPS: dict[str, Kind] = {
    **dict.fromkeys(["filter", "query"], UNFILTERED),
    **dict.fromkeys(["drop_nulls", "dropna"], NULLS_KEPT),
    **dict.fromkeys(["unique", "drop_duplicates"], REPEATS_KEPT),
    **dict.fromkeys(["fill_null", "fill_nan", "fillna"], UNFILLED),
    **dict.fromkeys(["strip_chars", "strip"], UNSTRIPPED),
    **dict.fromkeys(["to_uppercase", "to_lowercase", "to_titlecase", "upper", "lower", "title"], UNFOLDED),
    **dict.fromkeys(["sort", "sort_by", "sort_values"], UNSORTED),
    "otherwise": UNCOVERED,
    "over": NO_WINDOW,
    "abs": ("wrong sign", "keeping a sign that should be dropped{}"),
    "clip": ("not clipped", "not holding values within their limits"),
    "round": ("not rounded", "not rounding{}"),
}
JOIN_TYPES: dict[str, dict[str, Kind]] = {
    **{how: {"inner": UNMATCHED_DROPPED} for how in ("left", "right")},
    **{how: {"inner": UNMATCHED_DROPPED, "left": UNMATCHED_DROPPED} for how in ("full", "outer")},
    "inner": {"left": UNMATCHED_KEPT},
    "anti": {"semi": OTHER_SIDE},
    "semi": {"anti": OTHER_SIDE, "inner": ("fan-out", "repeating a row for each of its matches in the join{}")},
}
# For each keyword and value, another value.
OPTIONS: dict[tuple[str, object], tuple[object, Kind]] = {
    ("keep", "first"): ("last", OTHER_END),
    ("keep", "last"): ("first", OTHER_END),
    ("descending", True): (False, OTHER_END),
    ("ascending", False): (True, OTHER_END),
    ("dropna", False): (True, NULLS_DROPPED),
    ("closed", "left"): ("both", BOUNDARY),
    ("inclusive", "left"): ("both", BOUNDARY),
}
OPERATORS: dict[type[ast.AST], tuple[ast.AST, Kind]] = {
    ast.Gt: (ast.GtE(), BOUNDARY),
    ast.GtE: (ast.Gt(), BOUNDARY),
    ast.Lt: (ast.LtE(), BOUNDARY),
    ast.LtE: (ast.Lt(), BOUNDARY),
    ast.BitAnd: (ast.BitOr(), AND_OR),
    ast.BitOr: (ast.BitAnd(), AND_OR),
    ast.Div: (ast.FloorDiv(), WHOLE_DIVISION),
    ast.Add: (ast.Sub(), PLUS_MINUS),
    ast.Sub: (ast.Add(), PLUS_MINUS),
}


OPERANDS: dict[type[ast.AST], Kind] = {
    ast.BitAnd: PARTLY_FILTERED,
    ast.Mult: NO_FACTOR,
    ast.Add: NO_TERM,
    ast.Sub: NO_TERM,
}


def _taking(aggregate: str) -> Kind:
    return "wrong aggregate", f"taking the {aggregate}{{}}, which is not what the task asks for"


# For each method, or aggregate that pandas names in a string, those that a learner might call instead.
METHODS: dict[str, dict[str, Kind]] = {
    "sum": {"mean": _taking("mean"), "max": _taking("greatest value"), "count": _taking("count")},
    "mean": {"sum": _taking("sum"), "median": _taking("median")},
    "median": {"mean": _taking("mean")},
    "max": {"min": _taking("least value")},
    "min": {"max": _taking("greatest value")},
    "first": {"last": OTHER_END},
    "last": {"first": OTHER_END},
    "any": {"all": ("wrong aggregate", "asking whether all rows meet a condition{}, not whether any does")},
    "all": {"any": ("wrong aggregate", "asking whether any row meets a condition{}, not whether all do")},
    "n_unique": {"len": NOT_DISTINCT},
    "nunique": {"count": NOT_DISTINCT},
    **{one: {other: BOUNDARY} for one, other in (("gt", "ge"), ("ge", "gt"), ("lt", "le"), ("le", "lt"))},
}
CLAUSE_END = r"(?=\b(?:GROUP\s+BY|ORDER\s+BY|HAVING|QUALIFY|LIMIT|UNION)\b|\)|;|\Z)"
NESTED = r"(?:[^()]|\((?:[^()]|\([^()]*\))*\))+?"  # text whose brackets close
SQL: list[tuple[str, str, Kind]] = [
    (r"\b(?:LEFT|RIGHT|FULL)\s+(?:OUTER\s+)?JOIN\b", "JOIN", UNMATCHED_DROPPED),
    (
        r"\b(?!(?:LEFT|RIGHT|FULL|OUTER|CROSS|ANTI|SEMI|INNER)\b)(\w+\W+)(?:INNER\s+)?JOIN\b",
        r"\1LEFT JOIN",
        UNMATCHED_KEPT,
    ),
    (r"([<>])=", r"\1", BOUNDARY),
    (r"(?<![<>-])([<>])(?![<>=])", r"\1=", BOUNDARY),
    (r"\bAND\b", "OR", AND_OR),
    (r"\bOR\b", "AND", AND_OR),
    (rf"\b(WHERE|HAVING)\b{NESTED}{CLAUSE_END}", r"\1 TRUE ", UNFILTERED),
    (r"\bSUM\s*\(", "AVG(", _taking("mean")),
    (r"\b(?:AVG|MEAN)\s*\(", "SUM(", _taking("sum")),
    (r"\bMAX\s*\(", "MIN(", _taking("least value")),
    (r"\bMIN\s*\(", "MAX(", _taking("greatest value")),
    (r"\bCOUNT\s*\(\s*DISTINCT\b", "COUNT(", NOT_DISTINCT),
    (r"\bCOUNT\s*\(\s*[\w.]+\s*\)", "COUNT(*)", ("null rows counted", "counting rows, even those that hold a null")),
    (r"\bSELECT\s+DISTINCT\b", "SELECT", REPEATS_KEPT),
    (r"\bUNION\s+ALL\b", "UNION", REPEATS_DROPPED),
    (r"\bUNION\b(?!\s+ALL)", "UNION ALL", REPEATS_KEPT),
    (rf"\b(?:COALESCE|IFNULL)\s*\(({NESTED}),{NESTED}\)", r"(\1)", UNFILLED),
    (rf"\bELSE\b{NESTED}\bEND\b", "END", UNCOVERED),
    (r"\bTRIM\s*\(", "(", UNSTRIPPED),
    (r"\b(?:UPPER|LOWER)\s*\(", "(", UNFOLDED),
    (r"\bDESC\b", "ASC", OTHER_END),
]
Rewrites = Iterator[tuple[ast.expr, Kind, list[str]]]  # what a node becomes, its slip, and the columns concerned


@dataclass(frozen=True)
class SolutionEdit:
    """A solution with one slip made in it."""

    slip: Slip  # for the learner
    change: str  # for the author alone, since it quotes the solution
    cell: int  # the index of the cell that differs
    cells: tuple[str, ...]  # all of the code


def edits_of(cells: Sequence[str]) -> Iterator[SolutionEdit]:
    """Each edit of a notebook's code cells, in the order of the code. A cell that is not Python is left alone.

    An edit's code may fail when it runs, or give the right table still. Pass the table of any other to `diagnose`, as
    `Slipped(edit.slip, table)`.
    """
    for index, cell in enumerate(cells):
        try:
            nodes = [node for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.expr)]
        except SyntaxError:
            continue
        in_f_strings = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in list(ast.walk(node))[1:]}
        for node in sorted(nodes, key=lambda node: (node.end_lineno, node.end_col_offset)):
            for new, (mistake, effect), columns in () if node in in_f_strings else _rewrites(node):
                named = f" (see {' and '.join(columns[:2])})" if columns else ""
                slip = Slip(mistake, f"This slip gives exactly your table: {effect.format(named)}.")
                edited = (*cells[:index], _spliced(cell, node, new), *cells[index + 1 :])
                yield SolutionEdit(slip, _change(node, new), index, edited)


def _spliced(cell: str, old: ast.expr, new: ast.expr) -> str:
    assert old.end_lineno is not None
    assert old.end_col_offset is not None
    lines = cell.encode().splitlines(keepends=True)  # a node's offsets are in bytes
    before = b"".join(lines[: old.lineno - 1]) + lines[old.lineno - 1][: old.col_offset]
    after = lines[old.end_lineno - 1][old.end_col_offset :] + b"".join(lines[old.end_lineno :])
    return f"{before.decode()}({ast.unparse(new)}){after.decode()}"


def _change(old: ast.expr, new: ast.expr) -> str:
    """The words that differ, with a few on either side."""
    was, now = (re.findall(r"\w+|\s+|\S", ast.unparse(node).replace("\\n", " ")) for node in (old, new))
    start = next((n for n, (one, other) in enumerate(zip(was, now, strict=False)) if one != other), len(now))
    end = next((n for n, (one, other) in enumerate(zip(was[::-1], now[::-1], strict=False)) if one != other), len(now))
    quoted = (
        " ".join("".join(words[max(start - 8, 0) : max(len(words) - end, start) + 6]).split()) for words in (was, now)
    )
    return "`{}` becomes `{}`".format(*quoted)


def _rewrites(node: ast.expr) -> Rewrites:
    match node:
        case ast.Call(func=ast.Attribute() as method):
            yield from _of_join(node, method.attr)
            yield from _of_method(node, method)
        case ast.Compare(ops=[operator]) if type(operator) in OPERATORS:
            other, kind = OPERATORS[type(operator)]
            yield _with(node, ops=[other]), kind, _columns(node)
        case ast.BinOp():
            yield from _of_operator(node)
        case ast.Subscript(
            slice=ast.Compare() | ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(op=ast.Invert())
        ):
            is_loc = isinstance(node.value, ast.Attribute) and node.value.attr == "loc"
            if isinstance(node.ctx, ast.Load):
                yield node.value.value if is_loc else node.value, UNFILTERED, _columns(node.slice)  # type: ignore[attr-defined]
        case ast.Constant(value=str(text)) if re.search(r"\bSELECT\b.*\bFROM\b", text, re.I | re.S):
            yield from ((ast.Constant(edited), kind, []) for edited, kind in _of_sql(text))
        case ast.JoinedStr(values=parts) if re.search(r"\bSELECT\b.*\bFROM\b", ast.unparse(node), re.I):
            # Each {value} stands in the text as a word, so that a clause is edited whole.
            words = {f"__{place}__": part for place, part in enumerate(parts) if not isinstance(part, ast.Constant)}
            text = "".join(
                str(part.value) if isinstance(part, ast.Constant) else f"__{place}__"
                for place, part in enumerate(parts)
            )
            for edited, kind in _of_sql(text):
                pieces = re.split(r"(__\d+__)", edited)
                yield ast.JoinedStr([words.get(piece, ast.Constant(piece)) for piece in pieces]), kind, []


def _of_join(call: ast.Call, method: str) -> Rewrites:
    given = {keyword.arg: keyword.value for keyword in call.keywords}
    on = given.get("on") or given.get("left_on")
    if method != "merge" and not (method == "join" and (on or "how" in given)):
        return
    columns = _names(on) if on else []
    how = given.get("how", ast.Constant("inner"))
    for other, kind in JOIN_TYPES.get(str(getattr(how, "value", "")), {}).items():
        yield _with_keyword(call, "how", ast.Constant(other)), kind, columns
    if isinstance(key := given.get("on"), ast.List) and len(key.elts) > 1:
        for part in key.elts:
            yield (
                _with_keyword(call, "on", ast.List([one for one in key.elts if one is not part])),
                PART_OF_KEY,
                columns,
            )


def _of_method(call: ast.Call, method: ast.Attribute) -> Rewrites:
    subject = method.value
    if isinstance(subject, ast.Attribute) and subject.attr == "str":
        subject = subject.value
    arguments = [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg in ("subset", "by"))]
    step = STEPS.get(method.attr)
    columns = _columns(subject)[-1:]
    if step in (NULLS_KEPT, REPEATS_KEPT, UNSORTED, NO_WINDOW) or method.attr == "filter":
        columns = [name for one in arguments for name in _names(one)]
    if step:
        yield subject, step, columns
    if step is REPEATS_KEPT:
        yield (
            _with_keyword(call, "keep", ast.Constant("none" if method.attr == "unique" else False)),
            NO_COPY_KEPT,
            columns,
        )
        for key in (one for one in arguments if isinstance(one, ast.List) and len(one.elts) > 1):
            for part in key.elts:
                fewer = ast.List([one for one in key.elts if one is not part])
                yield copy.deepcopy(call, {id(key): fewer}), TOO_FEW_COLUMNS, _names(part)
    if method.attr == "clip":
        yield ast.Call(_with(method, attr="abs"), [], []), SIGN_DROPPED, []
    if method.attr == "filter" and len(call.args) > 1:
        for part in call.args:
            yield _with(call, args=[one for one in call.args if one is not part]), PARTLY_FILTERED, _columns(part)
    for other, kind in METHODS.get(method.attr, {}).items():
        yield _with(call, func=_with(method, attr=other)), kind, columns
    for keyword in call.keywords:
        if isinstance(keyword.value, ast.Constant) and (option := OPTIONS.get((str(keyword.arg), keyword.value.value))):
            yield _with_keyword(call, str(keyword.arg), ast.Constant(option[0])), option[1], columns  # type: ignore[arg-type]
    if method.attr in ("agg", "aggregate", "transform"):
        yield from _of_named_aggregates(call)


def _of_named_aggregates(call: ast.Call) -> Rewrites:
    """pandas' `agg("sum")`, `agg({"price": "sum"})` and `agg(total=("price", "sum"))`."""
    earlier = set(ast.walk(call.func))
    for node in ast.walk(call):
        if isinstance(node, ast.Constant) and node not in earlier:
            for other, kind in METHODS.get(str(node.value), {}).items():
                yield copy.deepcopy(call, {id(node): ast.Constant(other)}), kind, []


def _of_operator(node: ast.BinOp) -> Rewrites:
    if not (columns := _columns(node)):  # it may be a path, or a type
        return
    if type(node.op) in OPERATORS:
        other, kind = OPERATORS[type(node.op)]
        yield _with(node, op=other), kind, columns
    if isinstance(node.op, ast.Sub | ast.Div) and _columns(node.left) and _columns(node.right):
        yield _with(node, left=node.right, right=node.left), WRONG_WAY_ROUND, columns
    if isinstance(node.op, ast.Div) and isinstance(node.right, ast.Constant):
        yield node.left, NO_DIVISOR, columns
    if kind_left_out := OPERANDS.get(type(node.op)):
        for kept, gone in ((node.left, node.right), (node.right, node.left)):
            if _columns(kept) and (kept is node.left or not isinstance(node.op, ast.Sub)):
                yield kept, kind_left_out, _columns(gone) or columns


def _of_sql(text: str) -> Iterator[tuple[str, Kind]]:
    quoted = [match.span() for match in re.finditer(r"'[^']*'|\"[^\"]*\"|--.*|(?i:\bBETWEEN\s+\S+\s+AND\b)", text)]
    for pattern, replacement, kind in SQL:
        for match in re.finditer(pattern, text, re.IGNORECASE):
            if not any(start <= match.start() and match.end() <= end for start, end in quoted):
                yield text[: match.start()] + match.expand(replacement) + text[match.end() :], kind


def _with(node: ast.expr, **parts: object) -> ast.expr:
    changed = copy.copy(node)
    vars(changed).update(parts)
    return changed


def _with_keyword(call: ast.Call, name: str, value: ast.expr) -> ast.expr:
    return _with(call, keywords=[*(one for one in call.keywords if one.arg != name), ast.keyword(name, value)])


def _names(node: ast.expr) -> list[str]:
    """The columns that an argument names, as a string, a list of them or an expression."""
    parts = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    return [one.value for one in parts if isinstance(one, ast.Constant) and isinstance(one.value, str)] or _columns(
        node
    )


def _columns(node: ast.AST) -> list[str]:
    """The columns that an expression reads as `pl.col("name")`, `frame["name"]` or `frame.name`, left to right."""
    match node:
        case ast.Call(func=ast.Attribute(attr="col"), args=[ast.Constant(value=str(name))]):
            return [name]
        case ast.Subscript(slice=ast.Constant(value=str(name))):
            return [name]
        case ast.Call(func=ast.Attribute(value=subject), args=arguments):
            parts: list[ast.AST] = [subject, *arguments]
        case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner not in ("pl", "pd", "np", "lab"):
            return [name]
        case _:
            parts = list(ast.iter_child_nodes(node))
    return list(dict.fromkeys(name for part in parts for name in _columns(part)))
