"""Edits of code in polars and pandas."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any

from labkit.course.authoring.edits import calls, kinds
from labkit.course.authoring.edits.data import Data, other_dates, other_numbers
from labkit.course.authoring.edits.kinds import Kind
from labkit.course.authoring.edits.sql import sql_edits
from labkit.course.authoring.edits.trees import (
    chain,
    changed,
    columns_in,
    filled,
    fits,
    less,
    method_of,
    names_in,
    parsed,
    replaced,
    with_keywords,
    without,
)

# What a node becomes, its slip, and the columns concerned.
Rewrites = Iterator[tuple[ast.AST, Kind, list[str]]]

OPERATORS: dict[type[ast.AST], dict[type[ast.AST], Kind]] = {
    ast.Gt: {ast.GtE: kinds.BOUNDARY, ast.Lt: kinds.REVERSED, ast.LtE: kinds.REVERSED},
    ast.GtE: {ast.Gt: kinds.BOUNDARY, ast.LtE: kinds.REVERSED, ast.Lt: kinds.REVERSED, ast.Eq: kinds.VALUES_MISSED},
    ast.Lt: {ast.LtE: kinds.BOUNDARY, ast.Gt: kinds.REVERSED, ast.GtE: kinds.REVERSED},
    ast.LtE: {ast.Lt: kinds.BOUNDARY, ast.GtE: kinds.REVERSED, ast.Gt: kinds.REVERSED, ast.Eq: kinds.VALUES_MISSED},
    ast.Eq: {ast.NotEq: kinds.REVERSED},
    ast.NotEq: {ast.Eq: kinds.REVERSED},
    ast.BitAnd: {ast.BitOr: kinds.AND_OR},
    ast.BitOr: {ast.BitAnd: kinds.AND_OR},
    ast.Div: {ast.FloorDiv: kinds.FRACTION_LOST, ast.Mult: kinds.TIMES_OVER},
    ast.FloorDiv: {ast.Div: kinds.FRACTION_KEPT},
    ast.Mult: {ast.Div: kinds.TIMES_OVER, ast.Add: kinds.TIMES_OVER},
    ast.Add: {ast.Sub: kinds.PLUS_MINUS},
    ast.Sub: {ast.Add: kinds.PLUS_MINUS},
}
OPERANDS: dict[type[ast.AST], Kind] = {
    ast.BitAnd: kinds.PARTLY_FILTERED,
    ast.BitOr: kinds.PARTLY_FILTERED,
    ast.Mult: kinds.NO_FACTOR,
    ast.Add: kinds.NO_TERM,
    ast.Sub: kinds.NO_TERM,
}
# Code that might stand for other code, with capitals for any part.
IDIOMS = [
    ("(A * B).sum() / B.sum()", "A.mean()", kinds.UNWEIGHTED),
    ("(B * A).sum() / B.sum()", "A.mean()", kinds.UNWEIGHTED),
    ("A.sum() / B.sum()", "(A / B).mean()", kinds.MEAN_OF_RATIOS),
    ("(A / B).mean()", "A.sum() / B.sum()", kinds.RATIO_OF_SUMS),
    ("(A * B).sum()", "A.sum() * B.sum()", kinds.SUMMED_APART),
    ("(A * B).sum()", "A.sum() * B.mean()", kinds.SUMMED_APART),
    ("(A - B) / B", "(A - B) / A", Kind("wrong divisor", "dividing a change by the wrong one of its values{}")),
    ("(A - B) / C", "A - B / C", kinds.BRACKETS),
    ("(A + B) / C", "A + B / C", kinds.BRACKETS),
    ("(A - B) * C", "A - B * C", kinds.BRACKETS),
    ("(A + B) * C", "A + B * C", kinds.BRACKETS),
    ("A * (B - C)", "A * B - C", kinds.BRACKETS),
    ("A * (B + C)", "A * B + C", kinds.BRACKETS),
    ("A & (B | C)", "A & B | C", kinds.BRACKETS),
    ("(A | B) & C", "A | B & C", kinds.BRACKETS),
    ("A - B", "abs(A - B)", kinds.SIGN_DROPPED.rare),
    ("(A * B).round(C)", "A.round(C) * B", kinds.ROUNDED_EARLY),
    ("(A * B).round(C)", "A * B.round(C)", kinds.ROUNDED_EARLY),
    ("A.clip(lower_bound=B)", "A.clip(upper_bound=B)", kinds.OTHER_BOUND),
    ("A.clip(upper_bound=B)", "A.clip(lower_bound=B)", kinds.OTHER_BOUND),
    ("A.clip(lower=B)", "A.clip(upper=B)", kinds.OTHER_BOUND),
    ("A.clip(upper=B)", "A.clip(lower=B)", kinds.OTHER_BOUND),
    *((f"A.clip({floor})", "A.abs()", kinds.SIGN_DROPPED) for floor in ("0", "lower_bound=0", "lower=0")),
    ("A.is_between(B, C)", "A >= B", kinds.PARTLY_FILTERED.rare),
    ("A.is_between(B, C)", "A <= C", kinds.PARTLY_FILTERED.rare),
    ("A.ne_missing(B)", "A.is_null()", kinds.VALUES_MISSED),
    ("A.filter(B).sum()", "pl.when(B.any()).then(A.filter(B).sum())", kinds.UNFILLED.rare),
    ("A.filter(B).mean()", "pl.when(B).then(A).otherwise(0).mean()", kinds.OTHERS_AS_ZERO),
    ("~A", "A", kinds.REVERSED),
    ("-A", "A", kinds.PLUS_MINUS.rare),
    ("A != B", "A.ne_missing(B)", kinds.NULLS_KEPT.rare),
    ("A.dt.date", "A", kinds.TIME_KEPT),
    ("A.filter(B).sum()", "A.sum()", kinds.UNFILTERED),
    ("A.when(B).then(C).otherwise(D)", "A.when(B).then(D).otherwise(C)", kinds.REVERSED),
    ("A.when(B).then(C).otherwise(D)", "C", kinds.PARTLY_FILTERED.rare),
    ("A.when(B).then(C).when(D).then(E)", "A.when(D).then(E).when(B).then(C)", kinds.CASES_REORDERED),
    ("A.when(B).then(C)", "A", kinds.CASE_LEFT_OUT),
    ("np.where(A, B, C)", "np.where(A, C, B)", kinds.REVERSED),
    ("np.where(A, B, C)", "B", kinds.PARTLY_FILTERED),
    ("A.group_by(B).agg(C)", "A", kinds.FAN_OUT),
]


def rewrites(node: ast.AST, parent: ast.AST, data: Data) -> Rewrites:
    """Each slip that might be made in a node."""
    match node:
        case ast.Call(func=ast.Attribute() as method):
            yield from _of_join(node, method, data)
            yield from _of_step(node, method)
            if not isinstance(parent, ast.Attribute):
                yield from _of_chain(node)
            yield from _of_options(node, method)
            yield from _of_values(node, method, data)
        case ast.Compare(ops=[operator]):
            for other, kind in OPERATORS.get(type(operator), {}).items():
                yield changed(node, ops=[other()]), kind, columns_in(node)
            yield from _of_equality(node, data)
        case ast.BinOp() if columns_in(node):  # without any it may be a path, or a type
            yield from _of_operator(node)
        case ast.Subscript(slice=ast.Compare() | ast.BinOp() | ast.UnaryOp() | ast.Call() | ast.Subscript()):
            if isinstance(node.ctx, ast.Load):
                yield without(node.value, "loc"), kinds.UNFILTERED, columns_in(node.slice)
        case ast.Attribute(value=ast.Attribute(attr="dt")) if not isinstance(parent, ast.Call):
            for name, kind in calls.METHODS.get(node.attr, {}).items():
                yield changed(node, attr=name), kind, columns_in(node)
        case ast.Constant(value=str(text)) if not isinstance(parent, ast.JoinedStr):
            yield from _of_text(text, parent, data)
        case ast.Constant(value=int(number) | float(number)) if not isinstance(number, bool):
            yield from _of_number(number, parent)
        case ast.JoinedStr():
            yield from _of_template(node, data)
        case ast.Dict(keys=[_, _, *_]):
            for gone in range(len(node.keys)):
                fewer = ast.Dict(less(node.keys, gone), less(node.values, gone))
                yield fewer, kinds.CASE_LEFT_OUT, []
        case ast.Module() | ast.FunctionDef():
            yield from _of_statements(node)
    for right, wrong, kind in IDIOMS:
        parts: dict[str, ast.AST] = {}
        if fits(parsed(right), node, parts):
            yield filled(wrong, parts), kind, columns_in(node)


def _of_join(call: ast.Call, method: ast.Attribute, data: Data) -> Rewrites:
    given = {keyword.arg: keyword.value for keyword in call.keywords}
    on = given.get("on") or given.get("left_on")
    if method.attr != "merge" and not (method.attr == "join" and (on or "how" in given)):
        return
    columns = names_in(on) if on else []
    if call.args and isinstance(call.args[-1], ast.Name):
        columns = [f"{' and '.join(columns)} in {call.args[-1].id}"] if columns else []
    how = str(getattr(given.get("how"), "value", "inner"))
    for other, kind in calls.JOIN_TYPES.get(how, {}).items():
        if method.attr == "merge":
            yield with_keywords(call, how=other.replace("full", "outer")), kind, columns
        else:
            yield with_keywords(call, how=other, **({"coalesce": True} if other == "full" else {})), kind, columns
    if how in ("anti", "semi"):
        yield method.value, kinds.NO_JOIN, columns
    for other in data.shared if "on" in given else ():
        if other not in (names := names_in(given["on"])):
            yield replaced(call, {on: parsed(str([*names, other]))}), kinds.LONGER_KEY, [other]
    keys = [given[name] for name in ("on", "left_on", "right_on") if name in given]
    if lists := [key for key in keys if isinstance(key, ast.List) and len(key.elts) > 1]:
        for gone in range(len(lists[0].elts)):
            yield replaced(call, {key: ast.List(less(key.elts, gone)) for key in lists}), kinds.PART_OF_KEY, columns


def _of_step(call: ast.Call, method: ast.Attribute) -> Rewrites:
    """The call left out, or another in its place."""
    name = method.attr
    subject = without(method.value, "str", "dt", "list")
    columns = _concerned(call, method)
    is_aggregate = name in ("sum", "mean", "median", "max", "min", "first", "last", "n_unique", "count", "len")
    if name in calls.STEPS:
        yield subject, calls.STEPS[name], columns
    elif subject is not method.value or (columns and name not in calls.FRAMEWORK and not is_aggregate):
        yield subject, kinds.left_out(f"{name}()"), columns
    cleanings = [one for one in chain(call) if calls.ORDERED.get(method_of(one)) == calls.ORDERED["strip"]]
    if len(cleanings) > 1 and cleanings[0] is call:
        yield without(cleanings[-1].func.value, "str"), kinds.UNCLEANED, columns  # type: ignore[attr-defined]
    for other, kind in calls.METHODS.get(name, {}).items():
        bare: dict[str, list[ast.AST]] = {"args": [], "keywords": []} if other in ("floor", "ceil") else {}
        yield changed(call, func=changed(method, attr=other), **bare), kind, columns
    for form, kind in calls.FORMS.get(name, {}).items():
        yield filled(form, {"IT": subject, "CALL": call}), kind, columns_in(subject)[-2:]
    if name == "agg" and isinstance(subject, ast.Call) and isinstance(grouping := subject.func, ast.Attribute):
        for condition in _conditions_within([*call.args, *call.keywords]):
            rows = filled("A.filter(B)", {"A": grouping.value, "B": condition})
            yield replaced(call, {grouping.value: rows}), kinds.FILTERED_EARLY, names_in(condition)


def _conditions_within(nodes: Sequence[ast.AST]) -> Iterator[ast.expr]:
    for node in (node for root in nodes for node in ast.walk(root)):
        match node:
            case ast.Call(func=ast.Attribute(attr="filter" | "when"), args=[condition]):
                yield condition
            case ast.Attribute(attr="sum", value=ast.Compare() as condition):
                yield condition


def _of_options(call: ast.Call, method: ast.Attribute) -> Rewrites:
    """An argument added, changed or left out."""
    name = method.attr
    columns = _concerned(call, method)
    given = {keyword.arg: keyword.value for keyword in call.keywords}
    if name == "rank" and call.args:  # the method may come without its keyword
        given["method"] = call.args[0]
        call = changed(call, args=[], keywords=[*call.keywords, ast.keyword("method", call.args[0])])
    for methods, keyword, values, kind in calls.OPTIONS:
        now = getattr(given[keyword], "value", ...) if keyword in given else calls.DEFAULTS.get(keyword, ...)
        if name in methods.split() and not isinstance(given.get(keyword), ast.List):
            for value in (value for value in values if value != now):
                yield with_keywords(call, **{keyword: value}), kind if keyword in given else kind.rare, columns
    for gone, option in enumerate(call.keywords):
        if option.arg in calls.KEYWORDS and (option.arg != "by" or name.endswith("asof")):
            yield changed(call, keywords=less(call.keywords, gone)), calls.KEYWORDS[option.arg], columns
        if option.arg in ("descending", "ascending") and isinstance(option.value, ast.List):
            for flag in (one for one in option.value.elts if isinstance(one, ast.Constant)):
                yield replaced(call, {flag: ast.Constant(not flag.value)}), kinds.OTHER_END, columns
    if name in ("unique", "drop_duplicates") and (call.args or "subset" in given):
        others = [one for one in call.keywords if one.arg != "subset"]
        yield changed(call, args=[], keywords=others), kinds.TOO_MANY_COLUMNS, columns
    if name in calls.PARTS:
        yield from _of_parts(call, calls.PARTS[name], columns)


def _of_values(call: ast.Call, method: ast.Attribute, data: Data) -> Rewrites:
    """Another of the feeds' columns or values, or another aggregate, in what a call is given."""
    columns = _concerned(call, method)
    match call:
        case ast.Call(
            func=ast.Attribute(attr="is_in" | "isin"), args=[ast.List(elts=[ast.Constant() as one, *_]) as all_]
        ):
            for other in data.categories_beside(str(one.value)):
                yield changed(call, args=[ast.List([*all_.elts, ast.Constant(other)])]), kinds.VALUES_ADDED, columns
        case ast.Call(func=ast.Attribute(attr="col"), args=[ast.Constant(value=str(column))]):
            for other in data.stand_ins(column):
                wrong = parsed(f"{ast.unparse(method)}({other!r}).alias({column!r})")
                yield wrong, kinds.OTHER_COLUMN, [f"{other} in place of {column}"]
            for number in data.few_numbers(column):
                yield parsed(f"pl.repeat({number}, pl.len()).alias({column!r})"), kinds.ONE_NUMBER, [column]
        case ast.Call(func=ast.Attribute(attr="over" | "unique"), args=[_, *_]):
            for other in dict.fromkeys([*data.keys, *data.countable()]):
                longer = parsed(str([*(name for one in call.args for name in names_in(one)), other]))
                yield changed(call, args=[longer]), kinds.FINER_GROUPS, [other]
        case ast.Call(func=ast.Attribute(attr="rolling_sum_by" | "rolling_mean_by")):
            for size in re.findall(r"'(\d+)d'", ast.unparse(changed(call, func=ast.Name("_")))):
                rows = filled(f"A.{method.attr.removesuffix('_by')}({size}, min_samples=1)", {"A": method.value})
                yield rows, kinds.ROWS_FOR_DAYS, columns
        case ast.Call(func=ast.Attribute(attr="len", value=ast.Name(id="pl"))):
            for column in data.countable():
                yield parsed(f"pl.col({column!r}).n_unique()"), calls.DISTINCT.rare, [column]
            for column in (name for name, values in data.columns.items() if values.has_nulls()):
                yield parsed(f"pl.col({column!r}).count()"), kinds.NULLS_UNCOUNTED, [column]
        case ast.Call(func=ast.Attribute(attr="agg" | "aggregate" | "transform" | "pivot" | "pivot_table")):
            nodes = (node for one in (*call.args, *call.keywords) for node in ast.walk(one))
            for node in (node for node in nodes if isinstance(node, ast.Constant)):
                for other, kind in calls.METHODS.get(str(node.value), {}).items():
                    yield replaced(call, {node: ast.Constant(other)}), kind, _beside(node, call)


def _beside(aggregate: ast.AST, call: ast.Call) -> list[str]:
    """The column of pandas' `("price", "sum")`."""
    pairs = (node for node in ast.walk(call) if isinstance(node, ast.Tuple) and aggregate in node.elts)
    return [name for pair in pairs for name in names_in(pair.elts[0])]


def _of_parts(call: ast.Call, kind: Kind, columns: list[str]) -> Rewrites:
    """One of several columns, values or tables left out. Lists that go with it, as of directions, lose theirs too."""
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    lists = [one for one in arguments if isinstance(one, ast.List) and len(one.elts) > 1]
    parts = call.args if len(call.args) > 1 or not lists else lists[0].elts
    for gone, part in enumerate(parts) if len(parts) > 1 else ():
        fewer = replaced(call, {one: ast.List(less(one.elts, gone)) for one in lists if len(one.elts) == len(parts)})
        if parts is call.args:
            fewer = changed(fewer, args=less(parts, gone))
        named = names_in(part) or [one.id for one in chain(part) if isinstance(one, ast.Name)]
        yield fewer, kind, columns if kind is kinds.VALUES_MISSED else named  # a value would give the answer away


def _of_equality(node: ast.Compare, data: Data) -> Rewrites:
    match node:
        case ast.Compare(ops=[ast.Eq() | ast.NotEq() as operator], comparators=[ast.Constant(value=str(value))]):
            is_equal = isinstance(operator, ast.Eq)
            more, fewer = kinds.VALUES_ADDED, kinds.VALUES_MISSED
            forms = {f"A.str.contains({value!r})": kinds.PART_MATCHED} if is_equal else {}
            for other in data.categories_beside(value):
                if is_equal:
                    forms |= {f"A == {other!r}": kinds.OTHER_VALUE, f"A != {other!r}": more}
                    forms[f"(A == {value!r}) | (A == {other!r})"] = more
                else:
                    forms |= {f"A != {other!r}": kinds.OTHER_VALUE, f"A == {other!r}": fewer}
                    forms[f"(A != {value!r}) & (A != {other!r})"] = fewer
            for form, kind in forms.items():
                yield filled(form, {"A": node.left}), kind, columns_in(node)


def _of_operator(node: ast.BinOp) -> Rewrites:
    columns = columns_in(node)
    for other, kind in OPERATORS.get(type(node.op), {}).items():
        yield changed(node, op=other()), kind, columns
    if isinstance(node.op, ast.Sub | ast.Div) and not isinstance(node.right, ast.Constant):
        yield changed(node, left=node.right, right=node.left), kinds.WRONG_WAY_ROUND, columns
    if isinstance(node.op, ast.Div):
        is_fixed = isinstance(node.right, ast.Constant)
        yield node.left, kinds.NO_DIVISOR if is_fixed else kinds.NOT_DIVIDED, columns
    if kind_left_out := OPERANDS.get(type(node.op)):
        for kept, gone in ((node.left, node.right), (node.right, node.left)):
            if columns_in(kept):
                is_rare = kept is node.right and isinstance(node.op, ast.Sub)
                yield kept, kind_left_out.rare if is_rare else kind_left_out, columns_in(gone) or columns


def _of_number(number: float, parent: ast.AST) -> Rewrites:
    method = method_of(parent)
    is_compared = isinstance(parent, ast.Compare) or method in ("is_between", "between", "gt", "ge", "lt", "le")
    kind = kinds.OTHER_LIMIT if is_compared else calls.NUMBERS.get(method, kinds.OTHER_NUMBER)
    is_limit = is_compared or (number > 2 and not isinstance(parent, ast.BinOp) and kind is not kinds.OTHER_DATE)
    for other in other_numbers(number, is_limit=is_limit):
        yield parsed(str(other)), kind, columns_in(parent)[-2:]


def _of_text(text: str, parent: ast.AST, data: Data) -> Rewrites:
    for edited, kind, columns in sql_edits(text, data):
        yield ast.Constant(edited), kind, columns
    if "%d" in text and "%m" in text:
        yield ast.Constant("%m".join(part.replace("%m", "%d") for part in text.split("%d"))), kinds.DAY_FOR_MONTH, []
    if span := re.fullmatch(r"(-?\d+)(d|h|m|w|mo|D|min)", text):
        for number in other_numbers(int(span[1]), is_limit=False):
            yield ast.Constant(f"{number}{span[2]}"), kinds.OTHER_SPAN, []
    yield from ((ast.Constant(other), kinds.OTHER_DATE, []) for other in other_dates(text))
    method = method_of(parent)
    is_target = isinstance(getattr(parent, "ctx", None), ast.Store)
    if not is_target and method not in ("col", "select", "drop", "alias", "group_by"):
        keys = [key for key in data.keys if key != text] if method in ("over", "groupby", "unique") else []
        for other in dict.fromkeys([*keys, *data.stand_ins(text)]):
            yield ast.Constant(other), kinds.OTHER_COLUMN, [f"{other} in place of {text}"]


def _of_template(node: ast.JoinedStr, data: Data) -> Rewrites:
    """Each {value} stands in the text as a word, so that a clause of SQL is edited whole."""
    words = {f"__{place}__": part for place, part in enumerate(node.values)}
    text = "".join(str(part.value) if isinstance(part, ast.Constant) else word for word, part in words.items())
    for edited, kind, columns in sql_edits(text, data):
        pieces = re.split(r"(__\d+__)", edited)
        yield ast.JoinedStr([words.get(piece, ast.Constant(piece)) for piece in pieces]), kind, columns


def _of_chain(call: ast.Call) -> Rewrites:
    """A step of `table.one().other()` moved."""
    steps: list[Any] = []
    start: Any = call
    while (
        isinstance(start, ast.Call) and isinstance(start.func, ast.Attribute) and ast.unparse(start.func.value) != "pl"
    ):
        steps.insert(0, start)
        start = start.func.value
    doings = [_doing(changed(step, func=changed(step.func, value=ast.Name("_")))) for step in steps]
    for moved, words in _moves(steps, doings):
        node = start
        for step in moved:
            node = changed(step, func=changed(step.func, value=node))
        yield node, kinds.REORDERED, [words]


def _moves(steps: Sequence[Any], doings: Sequence[str]) -> Iterator[tuple[list[Any], str]]:
    """The steps with one moved past the next, or past any if it removes rows; and what then comes before what."""
    for old, new in permutations(range(len(steps)), 2):
        may_move = new == old + 1 or doings[old] in calls.REMOVING
        if may_move and doings[old] and doings[new] and doings[old] != doings[new]:
            moved = less(steps, old)
            moved.insert(new, steps[old])
            yield moved, f"{doings[max(old, new)]} before {doings[min(old, new)]}"


def _of_statements(block: ast.Module | ast.FunctionDef) -> Rewrites:
    """A step on a table moved before the one above it, or a table used as it was before a step."""
    for body, words in _moves(block.body, [_doing(one) for one in block.body]):
        yield changed(block, body=body), kinds.REORDERED, [words]
    for place, statement in enumerate(block.body):
        match statement:
            case ast.Assign(targets=[ast.Name(id=made)], value=value):
                source = next((node for node in chain(value) if isinstance(node, ast.Name)), None)
                steps = {node.attr for node in chain(value) if isinstance(node, ast.Attribute)}
                kind = kinds.FAN_OUT.rare if steps & {"agg", "groupby"} else kinds.SOME_UNFILTERED
                uses = [node for node in _mentions(made, block.body[place + 1 :]) if isinstance(node.ctx, ast.Load)]
                is_remade = len(_mentions(made, [block])) > len(uses) + 1
                is_filtered = len(uses) > 1 and not is_remade and _doing(statement) in calls.REMOVING
                if source and source.id != made and (is_filtered or kind is not kinds.SOME_UNFILTERED):
                    yield from ((replaced(block, {use: source}), kind, [source.id]) for use in uses)


def _mentions(name: str, trees: Sequence[ast.AST]) -> list[ast.Name]:
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == name]


def _doing(node: ast.AST) -> str:
    """What a step does, if its place among the others may matter."""
    for one in ast.walk(node):
        if isinstance(one, ast.Subscript) and isinstance(one.slice, ast.Compare | ast.BinOp | ast.UnaryOp):
            return calls.ORDERED["filter"]
        if isinstance(one, ast.Attribute) and one.attr in calls.ORDERED:
            return calls.ORDERED[one.attr]
    return ""


def _concerned(call: ast.Call, method: ast.Attribute) -> list[str]:
    """The columns that a step is given or, if it is a step on a column, that column."""
    arguments = [*call.args, *(one.value for one in call.keywords if one.arg in ("subset", "by", "on"))]
    if method.attr in calls.PARTS.keys() - {"is_in", "isin"} or method.attr.endswith(("asof", "join")):
        return [name for one in arguments for name in names_in(one)] or columns_in(method.value)[-1:]
    return columns_in(method.value)[-2:]
