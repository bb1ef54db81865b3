"""`python -m tests.benchmarks [TOPIC ...]` runs the benchmarks, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

TOPICS = [path.stem.removeprefix("bench_") for path in sorted(Path(__file__).parent.glob("bench_*.py"))]

if unknown := set(sys.argv[1:]) - set(TOPICS):
    sys.exit(f"There is no benchmark {unknown.pop()!r}. The topics are: {', '.join(TOPICS)}.")
for topic in sys.argv[1:] or TOPICS:
    print(f"\n== {topic} ==", flush=True)
    subprocess.run([sys.executable, "-m", f"tests.benchmarks.bench_{topic}"], check=True)
