"""What a check is told besides what it reads: the seed, the declared grain and the written answers."""

from dataclasses import dataclass, field

from labkit.checks.verdict import Status, Verdict, not_started

SHORTEST_ANSWER = 20  # characters
UNDECLARED = not_started("No grain is declared yet.", "Declare it with lab.declare_grain(sentence, key=[...]).")


@dataclass(frozen=True)
class Attempt:
    """The seed and scale of a learner's feeds, and what they declared, wrote and played through `lab`."""

    seed: int
    scale: int = 1
    grain: str = ""
    key: list[str] = field(default_factory=list)
    declared: dict[str, str] = field(default_factory=dict)  # other facts that a unit asks for
    answers: dict[str, dict[str, str]] = field(default_factory=dict)  # by step, then by question
    played: list[str] = field(default_factory=list)  # the unit's stories so far
    library: str = "polars"  # or "pandas": that of the frame last deployed or the transform last published


def written_answer(attempt: Attempt, step: str, facts: dict[str, str] | None = None) -> Verdict:
    """The verdict on a step's written answer: attested once it is long enough. The reviewer sees `facts` beside it."""
    answers = attempt.answers.get(step, {})
    if not answers:
        return not_started("There is no written answer yet.", f'Write one with lab.attest("{step}", why="…").')
    if sum(len(answer.strip()) for answer in answers.values()) < SHORTEST_ANSWER:
        return not_started("The answer is too short to review.", "Give your reason in a full sentence.")
    seen = "Your answer is recorded. It earns its points once a reviewer has marked it."
    return Verdict(
        Status.ATTESTED, seen, facts={f"answer: {name}": text for name, text in answers.items()} | (facts or {})
    )
