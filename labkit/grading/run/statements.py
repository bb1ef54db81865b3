"""Under the grader, a top-level statement that fails is reported, and the rest of its cell still runs.

A line that works only on the learner's machine often shares a cell with `open_unit`.
"""

import ast
import traceback
from collections.abc import Iterator
from typing import Any

from IPython.core.interactiveshell import ExecutionResult

from labkit import faults

# The kinds of report, which travel in the payload of a cell's reply.
FAILURE = "labkit failure"
FAULT = "labkit fault"
ERROR_CHARACTERS = 2000


def run_each_alone(shell: Any) -> None:
    """Makes an IPython shell go on after a statement that fails, also under `%%time` and `%run`."""
    run_together = shell.run_ast_nodes

    def report(kind: str, **facts: str) -> None:
        shell.payload_manager.write_payload({"source": kind, **facts}, single=False)

    async def run(nodes: list[ast.stmt], name: str, interactivity: str, compiler: Any, result: Any) -> bool:
        lines = result.info.raw_cell.strip().splitlines()
        statements = list(_statements(nodes))
        for statement in statements:
            shown = interactivity if statement is statements[-1] else "none"
            outcome = ExecutionResult(result.info)
            with faults.watching() as noted:
                await run_together([statement], name, interactivity=shown, compiler=compiler, result=outcome)
                error = outcome.error_in_exec or outcome.error_before_exec
                if error is not None:
                    faults.note(error)
            if noted:
                report(FAULT, log="".join(traceback.format_exception(noted[0])))
            if isinstance(error, KeyboardInterrupt | SystemExit):  # these ask for the cell to end
                result.error_in_exec = error
                return True
            if error is not None:
                line = "".join(lines[statement.lineno - 1 : statement.lineno])
                report(FAILURE, line=line, ename=type(error).__name__, evalue=str(error)[:ERROR_CHARACTERS])
        return False

    def untimed(line: str, cell: str) -> None:
        shell.run_cell(cell)

    shell.run_ast_nodes = run
    shell.register_magic_function(untimed, magic_kind="cell", magic_name="time")


def _statements(nodes: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements to run one by one. `import a, b` counts as two, so that b is imported even if a is missing."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (ast.copy_location(ast.Import([name]), node) for name in node.names)
        else:
            yield node
