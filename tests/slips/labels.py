"""Whether a diagnosis gives a slip's true cause, told by the words that it holds. The labels are a model's."""

import re
from enum import StrEnum


class Label(StrEnum):
    TRUE = "true cause"
    NONE = "no cause"
    FALSE = "false cause"


# For each true cause, a pattern that a sentence matches if it names that cause.
WORDS = {
    "inner join to invoices": r"no match.*(invoices|shipment).*inner",
    "late on the due day too": r"equal values",
    "catalogue not made unique": r"repeated rows|once for each row of raw/catalogue",
    "null insurance nulls the sum": r"null.*insurance",
    "no filter on the product group": r"filter.*product_group|product_group.*leave them out",
    "early lines have negative days": r"limits|negative",
    "dates subtracted the wrong way": r"wrong way round",
    "shipments joined on the order": r"raw/shipments with its order|its order in raw/shipments",
    "one line kept for each shipment": r"one row for each shipment",
    "unknown freight filled with 0": r"freight is 0.*stay null",
    "dropna drops lines with no mode": r"mode is null.*dropna",
    "a trial's head() left in": r"head\(\)",
    "early days count as late days": r"abs\b|absolute|\bsign\b",
    "late turned round": r"due > delivered.*due < delivered|wrong way round",
    "money cut to whole numbers": r"insured_value.*fraction",
    "lines counted, not distinct orders": r"distinct.*order",
    "mean value for the sum": r"(taking|is) the mean.*value",
    "year of the due date": r"year of due.*year of delivered|under another key",
    "a needless join to the catalogue fans out": r"each match.*raw/catalogue",
    "late lines filtered before grouping": r"due < delivered.*filter|missing.*due >= delivered.*filter",
    "count() of a flag counts every row": r"the count",
    "first value for the sum": r"one of several rows.*sum",
    "grouped by mode as well": r"mode.*groupby",
    "Air Charter counted as Air": r"Air Charter",
    "a mark of just 50 fails": r"equal values",
    "inner join to sittings": r"no match.*(sittings|student and course).*inner",
    "inner join to students": r"no match.*(students|email).*inner",
    "first sitting kept": r"wrong end",
    "drop_duplicates keeps the first sitting": r"wrong end",
    "when with no otherwise": r"none of the conditions|no otherwise",
    "!= drops a null status": r"status is null.*filter",
    "every sitting joined": r"repeated rows|once for each row of raw/sittings",
    "sittings not sorted before unique": r"not sort.*sat",
    "sittings joined on the student alone": r"out of the key|all of its key",
    "emails not stripped": r"spaces.*email|email.*spaces",
    "emails not cleaned": r"email.*case.*spaces",
    "emails not lower-cased": r"case.*email|email.*case",
    "best sitting kept, not the last": r"greatest mark(?!.*mean)",
    "withdrawn enrolments kept": r"filter.*status|'withdrawn'",
    "one sitting kept for each student": r"one row for each student|too few columns",
    "outer join to sittings": r"outer|full join",
    "no sitting filled with a mark of 0": r"mark is 0.*stay null",
    "dropna on the whole table": r"dropna\(\)",
    "mean of the sittings": r"(taking|is) the mean",
    "re-sent sales counted twice": r"repeated rows|repeats an earlier row",
    "inner join to shops": r"no match.*shop.*inner",
    "old prices joined too": r"leaving out a filter|raw/prices",
    "sales with no discount drop out of the sum": r"null.*discount|discount is null",
    "only voided sales kept": r"voided is (false|true)|condition.*voided",
    "price not multiplied by units": r"(factor|multipl).*units|units.*(factor|multipl)",
    "sales counted for units": r"the count.*units",
    "min for max": r"least",
    "unique on the customer": r"for each customer",
    "voided sales counted": r"filter.*voided|only those where voided is not true",
    "groupby drops a null region": r"region is null.*dropna=False",
    "both copies of a re-sent sale dropped": r"every copy|all copies|keep=False",
    "percentage not divided by 100": r"100",
    "discount left out": r"leaving out.*discount|discount.*left out",
    "mean takings for the sum": r"(taking|is) the mean",
    "visits counted, not distinct customers": r"distinct.*customer",
    "watt-hours not made kilowatt-hours": r"1,?000",
    "diff runs across meters": r"within each group",
    "not sorted before diff": r"not sort.*read_on",
    "manual readings left out": r"raw/manual",
    "floor division": r"division.*fraction|fraction.*division",
    "first readings dropped for their nulls": r"kwh is null.*drop_nulls",
    "manual readings stacked twice": r"raw/manual",
    "first readings filled with 0": r"kwh is 0.*stay null",
    "cost rounded to whole numbers": r"cost is rounded",
    "inner join to payments": r"no match.*(payments|visit).*inner",
    "inner join to doctors": r"no match.*doctor.*inner",
    "right join to doctors": r"right (join|merge)",
    "a wait of just 30 is long": r"equal values",
    "payments not summed before the join": r"each match.*raw/payments",
    "states not lower-cased": r"case.*state",
    "missed visits counted": r"not 'cancelled'.*'seen'",
    "unknown waits averaged as 0": r"null as 0",
    "unpaid visits drop out of the sum": r"null.*amount",
    "patients counted for visits": r"distinct values of patient",
    "payments added to the fee": r"adding|added|\bsign\b",
    "largest payment for their sum": r"greatest.*amount",
    "median wait for the mean": r"median",
    "count skips visits with no wait": r"wait is null.*\bcount",
    "dropna drops visits with no wait": r"wait is null.*dropna\(\)",
    "one payment kept for each visit": r"one of several rows",
    "the wrong threshold": r"threshold|\b20\b",
    "share of long waits for their count": r"(taking|is) the mean",
}

# A line that only says which rows are wrong is neither a true cause nor a false one.
ONLY_WHERE = r"Look at how your code treats those rows"


def label(slip, verdict):
    """True if every mistake of the slip is named and nothing else is. One line that names another makes it false."""
    patterns = [WORDS[cause] for cause in slip.causes]
    lines = verdict.cause.splitlines()
    if not all(any(re.search(pattern, line) for pattern in [*patterns, ONLY_WHERE]) for line in lines):
        return Label.FALSE
    if all(re.search(pattern, verdict.cause) for pattern in patterns):
        return Label.TRUE
    return Label.NONE
