"""The seeds whose answers a handout holds."""

from labkit.errors import LabkitError

PRACTICE_SEEDS = (1, 2)  # for the cards, and for `labkit check`


def refuse_practice_seed(seed: int | None) -> None:
    """Raises if learners hold the answers for `seed`."""
    if seed in PRACTICE_SEEDS:
        raise LabkitError(f"The handout holds the answers for seed {seed}. Grade with another seed.")
