"""Unit 2: grain, and how a join silently changes it."""

from labkit.course.unit import Step, Unit
from labkit.supply_chain import feeds as feeds
from labkit.supply_chain.backbone import rows_from_elsewhere
from labkit.supply_chain.unit02_backbone import checks, world

UNIT = Unit(
    number=2,
    title="Join the backbone",
    summary="Join four feeds into one trusted table, and prove that its grain holds.",
    minutes=50,
    version=1,
    handout=world.handout,
    guard=rows_from_elsewhere,
    steps=(
        Step(
            "2.1",
            "Declare the grain and plan the joins",
            3,
            checks.design_is_written,
            hints=(
                "Finish the sentence “One row per …”. Then ask which columns tell two such rows apart.",
                "For each join, ask two things. Can the other side have several rows for my key? Can it have none?",
                "Several rows means aggregate first (inventory). None means a left join (suppliers and inventory).",
            ),
            rubric=(
                "The sentence names one thing that a row stands for, and the key matches it.",
                "Each of the three joins has its type and key.",
                "The reasons say what would be dropped or multiplied otherwise.",
            ),
        ),
        Step(
            "2.2",
            "The backbone exists",
            1,
            checks.backbone_exists,
            hints=(
                "Compare the name that you deployed to with `trusted_supply_chain`, letter by letter.",
                "A frame is not a dataset until `lab.deploy` builds it, which waits while a `...` is left above.",
            ),
            portable=True,
        ),
        Step(
            "2.3",
            "Its schema keeps the contract",
            2,
            checks.schema_keeps_contract,
            hints=(
                "Compare `backbone.schema`, or in pandas `backbone.dtypes`, with the contract's table, name by name.",
                "A keyword names a new column: `with_columns(late_flag=…)`, or in pandas `assign(late_flag=…)`. "
                "Deploy again after each change.",
            ),
            portable=True,
        ),
        Step(
            "2.4",
            "A build committed rows",
            2,
            checks.build_committed_rows,
            hints=(
                "Read what `lab.deploy` printed: it gives the build's error, or how many rows it wrote.",
                "If it wrote none, look at `len(lines)`. An inner join on the wrong columns matches nothing.",
            ),
            portable=True,
        ),
        Step(
            "2.5",
            "The declared grain holds",
            6,
            checks.grain_holds,
            hints=(
                "Look at the frame's `len` after each join. Once shipments have met orders, it should not change.",
                "Too many rows: the other side repeats the key. Too few: an inner join, or a key that was not cleaned.",
                'Clean `po_number`, sum the inventory by `sku`, and join suppliers and stock with `how="left"`. '
                'The sum is `inventory.group_by("sku").agg(pl.col("units_on_hand").sum())`, or in pandas '
                '`inventory.groupby("sku", as_index=False)["units_on_hand"].sum()`.',
            ),
            portable=True,
        ),
        Step(
            "2.6",
            "The values are right",
            6,
            checks.values_are_right,
            hints=(
                "Take one row from the card and work it out by hand from the feeds.",
                "Read the contract's edges again: the promised day itself, a SKU with no stock, a split order.",
                "Late is an `arrival_date` after the `promised_date`, not on it. Exposure uses `shipped_qty`. "
                "Missing stock is `fill_null(0)`, or in pandas `fillna(0)`.",
            ),
            portable=True,
        ),
    ),
)
