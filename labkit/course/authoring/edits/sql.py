"""Edits of SQL in a string."""

import re
from collections.abc import Iterator

from labkit.course.authoring.edits import calls, kinds
from labkit.course.authoring.edits.data import Data, other_dates, other_numbers
from labkit.course.authoring.edits.kinds import Kind

CLAUSE_END = r"(?=\b(?:WHERE|GROUP\s+BY|ORDER\s+BY|HAVING|QUALIFY|WINDOW|LIMIT|UNION|ROWS|RANGE)\b|\)|;|\Z)"
PART_END = rf"(?:(?=\b(?:AND|OR|THEN|LEFT|INNER|FULL|JOIN)\b)|{CLAUSE_END})"
BRACKETED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"  # up to three deep
NESTED = rf"(?:[^()]|{BRACKETED})+?"  # text whose brackets close
TERM = rf"(?:[\w.]*{BRACKETED}|[\w.]+)"  # a name, a number, a call, or all in brackets
START = r"(?<![\w.])"
OUTER_JOIN = r"\b(?:LEFT|RIGHT|FULL)\s+(?:OUTER\s+)?JOIN\b"
FRAME = r"\b(?:ROWS|RANGE)\s+(?:BETWEEN\b[^()]*|\w+\s+PRECEDING)"
# For each pattern, what might be written in its place.
REWRITES: dict[str, dict[str, Kind]] = {
    OUTER_JOIN: {"JOIN": kinds.UNMATCHED_DROPPED, "FULL JOIN": kinds.BOTH_KEPT, "RIGHT JOIN": kinds.WRONG_SIDE},
    r"\bFULL\s+(?:OUTER\s+)?JOIN\b": {"LEFT JOIN": kinds.UNMATCHED_DROPPED},
    r"\b(?!(?:LEFT|RIGHT|FULL|OUTER|CROSS|ANTI|SEMI|INNER)\b)(\w+\W+)(?:INNER\s+)?JOIN\b": {
        r"\1LEFT JOIN": kinds.UNMATCHED_KEPT
    },
    r"\bSEMI\s+JOIN\b": {"JOIN": kinds.FAN_OUT, "ANTI JOIN": kinds.OTHER_HALF},
    r"\bANTI\s+JOIN\b": {"SEMI JOIN": kinds.OTHER_HALF},
    r"\bUSING\s*\((\w+)\s*,\s*(\w+)\)": {r"USING (\1)": kinds.PART_OF_KEY, r"USING (\2)": kinds.PART_OF_KEY},
    r"\s+AND\s+\w+\.\w+\s*=\s*\w+\.\w+": {"": kinds.PART_OF_KEY},
    r"\bON\s+\w+\.\w+\s*=\s*\w+\.\w+\s+AND\b": {"ON": kinds.PART_OF_KEY},
    r"(\w+\.\w+)\s*=\s*(\w+\.\w+)": {r"\1 IS NOT DISTINCT FROM \2": kinds.NULLS_MATCHED},
    r"\bUNION\s+ALL\b": {"UNION": kinds.REPEATS_DROPPED},
    r"\bUNION\b(?!\s+ALL)": {"UNION ALL": kinds.REPEATS_KEPT},
    r"\bSELECT\s+DISTINCT\b": {"SELECT": kinds.REPEATS_KEPT},
    r">=": {">": kinds.BOUNDARY, "<=": kinds.REVERSED, "<": kinds.REVERSED},
    r"<=": {"<": kinds.BOUNDARY, ">=": kinds.REVERSED, ">": kinds.REVERSED},
    r"(?<![<>-])>(?![>=])": {">=": kinds.BOUNDARY, "<": kinds.REVERSED, "<=": kinds.REVERSED},
    r"(?<!<)<(?![<>=])": {"<=": kinds.BOUNDARY, ">": kinds.REVERSED, ">=": kinds.REVERSED},
    r"<>|!=": {"=": kinds.REVERSED, " IS DISTINCT FROM ": kinds.NULLS_KEPT.rare},
    r"(?<![<>!])=(?=\s*')": {"<>": kinds.REVERSED},
    r"\bIS\s+DISTINCT\s+FROM\b": {"<>": kinds.NULLS_DROPPED},
    r"\bNOT\b": {"": kinds.REVERSED},
    r"\bIS\s+NULL\b": {"IS NOT NULL": kinds.REVERSED},
    rf"{START}({TERM})\s+BETWEEN\s+(\S+)\s+AND\s+([^\s)]+)": {
        rf"(\1 {low} \2 AND \1 {high} \3)": kinds.BOUNDARY for low, high in ((">=", "<"), (">", "<="), (">", "<"))
    },
    r"\bAND\b": {"OR": kinds.AND_OR},
    r"\bOR\b": {"AND": kinds.AND_OR},
    rf"\b(?:AND|OR)\b{NESTED}{PART_END}": {"": kinds.PARTLY_FILTERED},
    r"\b(WHERE|HAVING|WHEN)\b(?:(?!\b(?:AND|OR|THEN|SELECT)\b)[^()])+\b(?:AND|OR)\b": {r"\1": kinds.PARTLY_FILTERED},
    rf"\b(WHERE|HAVING)\b{NESTED}{CLAUSE_END}": {r"\1 TRUE ": kinds.UNFILTERED},
    rf"\bQUALIFY\b{NESTED}{CLAUSE_END}": {"": kinds.REPEATS_KEPT},
    r"\bLIKE\s+'(?!%)": {"LIKE '%": kinds.PART_MATCHED},
    r"\bILIKE\b": {"LIKE": kinds.UNFOLDED},
    r"'[^']*'\s*,\s*(?='[^']*'\s*[,)])|,\s*'[^']*'(?=\s*\))": {"": kinds.VALUES_MISSED},
    rf"\bELSE\b{NESTED}\bEND\b": {"END": kinds.UNCOVERED},
    rf"\bWHEN\b{NESTED}(?=\b(?:WHEN|ELSE|END)\b)": {"": kinds.CASE_LEFT_OUT},
    rf"(\bWHEN\b(?:(?!\bEND\b).)+?)(\bWHEN\b{NESTED})(?=\b(?:WHEN|ELSE|END)\b)": {r"\2 \1": kinds.CASES_REORDERED},
    r"\bSUM\s*\(": {
        "AVG(": calls.MEAN,
        "MAX(": calls.GREATEST,
        "COUNT(": calls.COUNT,
        "FIRST(": kinds.ONE_ROW,
        "SUM(DISTINCT ": kinds.DISTINCT_SUMMED,
    },
    rf"\b(?:AVG|MEAN)\s*\(({NESTED})\)": {
        r"SUM(\1)": calls.SUM,
        r"MEDIAN(\1)": calls.MEDIAN,
        r"AVG(COALESCE(\1, 0))": kinds.FILLED,
    },
    rf"\bSUM\(({TERM})\s*\*\s*({TERM})\)\s*/\s*SUM\({NESTED}\)": dict.fromkeys(
        [r"AVG(\1)", r"AVG(\2)"], kinds.UNWEIGHTED
    ),
    rf"\bSUM(\({NESTED}\))\s*/\s*SUM(\({NESTED}\))": {r"AVG(\1 / \2)": kinds.MEAN_OF_RATIOS},
    r"\bMEDIAN\s*\(": {"AVG(": calls.MEAN},
    r"\bMAX\s*\(": {"MIN(": calls.LEAST, "SUM(": calls.SUM.rare, "LAST(": calls.END_FOR_EXTREME},
    r"\bMIN\s*\(": {"MAX(": calls.GREATEST, "FIRST(": calls.END_FOR_EXTREME},
    r"\bCOUNT\s*\(\s*DISTINCT\b": {"COUNT(": kinds.NOT_DISTINCT},
    r"\bCOUNT\s*\(\s*([\w.]+)\s*\)": {"COUNT(*)": kinds.ROWS_COUNTED, r"COUNT(DISTINCT \1)": calls.DISTINCT.rare},
    r"\b(?:ROW_NUMBER|RANK|DENSE_RANK)\b": dict.fromkeys(["ROW_NUMBER", "RANK", "DENSE_RANK"], kinds.TIES),
    r"\bLAG\b": {"LEAD": kinds.OTHER_NEIGHBOUR},
    r"\bLEAD\b": {"LAG": kinds.OTHER_NEIGHBOUR},
    r"\bARG_?MAX\b|\bMAX_BY\b": {"ARG_MIN": kinds.OTHER_END},
    rf"\bPARTITION\s+BY\b{NESTED}{CLAUSE_END}": {"": kinds.NO_WINDOW},
    r"\bPARTITION\s+BY([\w.,\s]+?)ORDER\s+BY\b": {r"ORDER BY\1,": kinds.NO_WINDOW.rare},
    r"\b(PARTITION\s+BY\s+)([\w.]+)\s*,\s*([\w.]+)": dict.fromkeys([r"\1\2", r"\1\3"], kinds.COARSER_GROUPS),
    rf"\bORDER\s+BY\b{NESTED}(?=\))": {"": kinds.UNORDERED_WINDOW},
    r"\b(ORDER\s+BY\s+[\w.]+(?:\s+DESC)?)\s*,[^()]*?(?=\)|\bROWS\b)": {r"\1 ": kinds.PARTLY_SORTED},
    r"\b(ORDER\s+BY\s+[\w.]+)\b(?![.(]|\s+(?:DESC|ASC))": {r"\1 DESC": kinds.OTHER_END.rare},
    r"\bDESC\b": {"ASC": kinds.OTHER_END},
    FRAME: {"": kinds.WINDOW_SIZE},
    rf"\b(?:COALESCE|IFNULL)\s*\(({NESTED}),{NESTED}\)": {r"(\1)": kinds.UNFILLED},
    rf"\b(?:GREATEST|LEAST)\s*\(({NESTED}),({NESTED})\)": {
        **dict.fromkeys([r"(\1)", r"(\2)"], kinds.UNCLIPPED.rare),
        **dict.fromkeys([r"LEAST(\1,\2)", r"GREATEST(\1,\2)"], kinds.OTHER_EXTREME),
    },
    rf"\bROUND\s*\(({NESTED})(?:,\s*\d+)?\)": {r"(\1)": kinds.UNROUNDED, r"FLOOR(\1)": kinds.OTHER_ROUNDING},
    r"\b(?:CEIL|CEILING|FLOOR)\s*\(": {
        "(": kinds.FRACTION_KEPT,
        **dict.fromkeys(["ROUND(", "FLOOR(", "CEIL("], kinds.OTHER_ROUNDING),
    },
    rf"\b(?:REPLACE|REGEXP_REPLACE|NULLIF)\s*\(({NESTED}),{NESTED}\)": {r"(\1)": kinds.UNREPLACED},
    r"\bABS\s*\(": {"(": kinds.SIGN_KEPT},
    r"\b(?:UPPER|LOWER|TRIM)\s*\(\s*(?:UPPER|LOWER|TRIM)\s*\(": {"((": kinds.UNCLEANED},
    r"\bTRIM\s*\(": {"(": kinds.UNSTRIPPED},
    r"\b(?:UPPER|LOWER)\s*\(": {"(": kinds.UNFOLDED},
    r"(?<!/)/(?!/)": {"//": kinds.FRACTION_LOST.rare, "*": kinds.TIMES_OVER},
    r"(?<!SELECT)\s\*\s(?!\s*FROM\b)": {" / ": kinds.TIMES_OVER},
    r"/\s*[\d.]+": {"": kinds.NO_DIVISOR},
    r"\s\+\s": {" - ": kinds.PLUS_MINUS},
    r"\s-\s": {" + ": kinds.PLUS_MINUS},
    rf"\s[+-]\s+{TERM}": {"": kinds.NO_TERM},
    rf"\s\*\s+(?!FROM\b){TERM}|{START}(?!SELECT\b){TERM}\s+\*\s": {" ": kinds.NO_FACTOR},
    rf"{START}({TERM})\s*([-/])\s*({TERM})": {r"\3 \2 \1": kinds.WRONG_WAY_ROUND.rare},
    rf"\b(DATE_?DIFF\s*\(\s*'\w+'\s*),({NESTED}),({NESTED})\)": {r"\1,\3,\2)": kinds.WRONG_WAY_ROUND},
}


def sql_edits(text: str, data: Data) -> Iterator[tuple[str, Kind, list[str]]]:
    """The text with each slip made in it, and the columns concerned. Text that is not a query has none."""
    if not re.search(r"\bSELECT\b.*\bFROM\b", text, re.IGNORECASE | re.DOTALL):
        return
    spared = [found.span() for found in re.finditer(r"'[^']*'|--.*", text)]
    of_between = {found.start(1) for found in re.finditer(r"\bBETWEEN\b.*?\b(AND)\b", text, re.IGNORECASE | re.DOTALL)}
    for found, new, kind, columns in _rewrites(text, data):
        is_spared = any(start < found.start() < end for start, end in spared)
        if not is_spared and found.start() not in of_between and new.upper() != found[0].upper():
            yield text[: found.start()] + new + text[found.end() :], kind, columns or _near(found, data)


def _rewrites(text: str, data: Data) -> Iterator[tuple[re.Match[str], str, Kind, list[str]]]:
    for pattern, others in REWRITES.items():
        for found in re.finditer(pattern, text, re.IGNORECASE | re.DOTALL):
            yield from ((found, found.expand(other), kind, []) for other, kind in others.items())
    for found in re.finditer(r"([<>=]\s*)?(?<![\w.])(\d+(\.\d+)?)\b", text):
        kind = kinds.OTHER_LIMIT if found[1] else kinds.OTHER_NUMBER
        if re.match(r"\s+(PRECEDING|FOLLOWING)", text[found.end() :], re.IGNORECASE):
            kind = kinds.WINDOW_SIZE
        for number in other_numbers(float(found[2]) if found[3] else int(found[2]), is_limit=bool(found[1])):
            yield found, f"{found[1] or ''} {number}", kind, []
    for found in re.finditer(r"(=|<>|!=)\s*'([^']*)'", text):
        for other in (one.replace("'", "''") for one in data.categories_beside(found[2])):
            negation, kind = ("", kinds.VALUES_ADDED) if found[1] == "=" else ("NOT", kinds.VALUES_MISSED)
            yield found, f"{found[1]} '{other}'", kinds.OTHER_VALUE, []
            yield found, f"{'=' if negation else '<>'} '{other}'", kind, []
            yield found, f" {negation} IN ('{found[2]}', '{other}')", kind, []
    for found in re.finditer(r"'([\d-]+)'", text):
        yield from ((found, f"'{other}'", kinds.OTHER_DATE, []) for other in other_dates(found[1]))
    for found in re.finditer(r"\bCOUNT\(\*\)", text, re.IGNORECASE):
        yield from ((found, f'COUNT(DISTINCT "{one}")', calls.DISTINCT.rare, [one]) for one in data.countable())
    for found in re.finditer(r"(?<!AS )\b\w+\b(?![.(])", text):
        for other in data.stand_ins(found[0]):
            yield found, f'"{other}"', kinds.OTHER_COLUMN, [f"{other} in place of {found[0]}"]


def _near(found: re.Match[str], data: Data) -> list[str]:
    """The columns in the edited text, or else the nearest one on its line."""
    text = found.string
    start = text.rfind("\n", 0, found.start()) + 1
    line = text[start:].partition("\n")[0]
    words = [word for word in re.finditer(r"\w+", line) if data.is_column(word[0])]
    nearest = sorted(
        words, key=lambda word: min(abs(start + word.end() - found.start()), abs(start + word.start() - found.end()))
    )
    edited = list(dict.fromkeys(filter(data.is_column, re.findall(r"\w+", found[0]))))
    return edited or [word[0] for word in nearest[:1]]
