"""Run every benchmark, or those named, and print ours, the peer and the ratio: `python benchmarks/run.py extract`."""

import subprocess
import sys
from pathlib import Path

from seedcube.errors import suggest

SCRIPTS = {path.stem.removeprefix("bench_"): path for path in sorted(Path(__file__).parent.glob("bench_*.py"))}


def main(topics: list[str]) -> None:
    for topic in set(topics) - set(SCRIPTS):
        sys.exit(f"There is no benchmark '{topic}'. {suggest(topic, SCRIPTS)}")
    failed = []
    for topic in topics or SCRIPTS:
        print(f"\n## {topic}\n", flush=True)
        # A process each, so that no topic gains from another's imports or caches.
        if subprocess.run([sys.executable, SCRIPTS[topic]]).returncode:
            failed.append(topic)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
