"""The process that runs trials, each on a bench of its own."""

import faulthandler
import gc
import os
import sys
from pathlib import Path

MAX_EDITS_SECONDS = 120  # for all of them; an edit may loop for ever


def main(folder: Path) -> None:
    gc.disable()  # while importing, which makes no garbage
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # its command line, which is slow to import
    from labkit.course.authoring.bench import Bench, new_shell
    from labkit.course.authoring.trials import MAX_SECONDS, REQUEST, TRIALS

    shell = new_shell()
    trials = TRIALS.validate_json((folder / REQUEST).read_bytes())
    benches = [Bench(shell, trial, folder, index) for index, trial in enumerate(trials)]
    gc.enable()
    for bench in benches:
        gc.freeze()  # or each reset of the shell would walk every module
        faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
        bench.run()
    gc.freeze()
    edited = [bench for bench in benches if bench.trial.is_edited]
    if edited and not any(one.findings.error or one.findings.fault or one.findings.unfit for one in edited):
        faulthandler.dump_traceback_later(MAX_EDITS_SECONDS * len(edited), exit=True)
        for bench in edited:
            bench.try_edits()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
    os._exit(0)  # a thread that the notebook left must not keep the process alive
