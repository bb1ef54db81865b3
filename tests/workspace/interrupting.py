"""Ctrl+C at a chosen point. LABKIT_TEST_INTERRUPTS sets how many points a test tries, or is `all`."""

import dis
import os
import random
import signal
import sys
from functools import partial
from pathlib import Path

import labkit

WATCHED = (str(Path(labkit.__file__).parent), "contextlib", "filelock")


def interrupt(action, at):
    """Sends SIGINT at that point, and gives the points passed and the KeyboardInterrupt, if one came out.

    A point is where Python looks for signals: on entering a function, and on return from one written in C. Other
    libraries' insides are left out, since labkit sees an interrupt there as one at the call.
    """
    passed = 0

    def watch(frame, event, _):
        nonlocal passed
        # Python looks for no signal as it throws into a generator or closes it.
        is_resumed = event == "call" and frame.f_code.co_code[frame.f_lasti] != dis.opmap["RESUME"]
        if event in ("call", "c_return") and not is_resumed and any(map(frame.f_code.co_filename.count, WATCHED)):
            passed += 1
            if passed == at:
                signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background process starts with none
    sys.setprofile(watch)
    try:
        action()
    except KeyboardInterrupt as error:
        return passed, error
    finally:
        sys.setprofile(None)
        signal.signal(signal.SIGINT, before)
    return passed, None


def at_each_point(prepare, action, sample):
    """Interrupts the action on what `prepare` returns, and yields that each time, while the traceback is alive."""
    action(prepare())  # imports and caches would add points
    total, _ = interrupt(partial(action, prepare()), at=None)
    wanted = os.environ.get("LABKIT_TEST_INTERRUPTS", sample)
    points = random.Random(7).sample(range(1, total + 1), total if wanted == "all" else min(int(wanted), total))
    landed = 0
    for number, point in enumerate(points, 1):
        subject = prepare()
        _, error = interrupt(partial(action, subject), at=point)
        landed += error is not None
        print(f"Try {number} of {len(points)}: point {point} of {total}, {'dropped' if error is None else 'raised'}")
        yield subject
    assert landed > len(points) / 2  # Python drops one that lands in a __del__
