"""Generates a C project and its results. They serve speed tests, and say nothing of accuracy.

usage: generate.py FOLDER [--runs 1] [--passing 299] [--failing 1] [--methods 2000] [--entered 400] [--lines]

FOLDER becomes a corpus, and each `FOLDER/generated/<run>` a results directory with a `source`.
"""

import argparse
import gzip
import json
import random
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

METHODS_PER_FILE = 50
BRANCHES = 7
SPAN = 3 * BRANCHES + 4
PAPER_SIZE = "--runs 75 --passing 100 --failing 100 --methods 4000 --entered 1085"


def start(method: int) -> int:
    return method % METHODS_PER_FILE * SPAN + 1


def path(method: int) -> str:
    return f"src/part{method // METHODS_PER_FILE}.c"


def write_sources(root: Path, methods: int) -> None:
    (root / "src").mkdir(parents=True, exist_ok=True)
    for first in range(0, methods, METHODS_PER_FILE):
        text = []
        for method in range(first, min(first + METHODS_PER_FILE, methods)):
            text.append(f"int step{method}(int x) {{")
            for branch in range(BRANCHES):
                callee = (method * BRANCHES + branch + 1) % methods
                body = [f"x += step{callee}(x - 1);", f"x = x * {branch} + {method};", "return x;"][branch % 3]
                text += [f"    if (x % {branch + 2} == {method % 2}) {{", f"        {body}", "    }"]
            text += ["    return x;", "}", ""]
        (root / path(first)).write_text("\n".join(text) + "\n")


def records(method: int, draw: random.Random, lines: bool) -> str:
    first = start(method)
    text = f"FN:{first},step{method}\nFNDA:{1 + draw.getrandbits(2)},step{method}\n"
    for branch in range(BRANCHES if lines else 0):
        text += f"DA:{first + 1 + 3 * branch},2\nDA:{first + 2 + 3 * branch},{int(draw.random() < 0.6**branch)}\n"
    return text + (f"DA:{first},2\n" if lines else "")


def write_run(run: int, args: argparse.Namespace) -> None:
    folder, draw = args.folder / "generated" / str(run), random.Random(run)
    folder.mkdir(parents=True, exist_ok=True)
    cases, faults = [], []
    # Most of what a test enters is shared set-up, and the rest is its own.
    common = range(0, args.methods, max(1, args.methods * 4 // (3 * args.entered)))
    with gzip.open(folder / "coverage.info.gz", "wt", compresslevel=1) as out:
        for test in range(args.passing + args.failing):
            own = draw.sample(range(args.methods), args.entered // 4)
            out.write(f"TN:suite__test{test}\n")
            current = None
            for method in sorted({*common, *own}):
                if path(method) != current:
                    out.write(("end_of_record\n" if current else "") + f"SF:{path(method)}\n")
                    current = path(method)
                out.write(records(method, draw, args.lines))
            out.write("end_of_record\n")
            failure = f'<failure message="expected {draw.getrandbits(16)}"/>' if test < args.failing else ""
            cases.append(f'<testcase classname="suite" name="test{test}">{failure}</testcase>')
            if failure:
                span = {"start_line": start(own[0]), "end_line": start(own[0]) + SPAN - 2}
                faults.append({"file": path(own[0]), "tests": [f"suite.test{test}"], **span})
    (folder / "junit.xml").write_text("<testsuite>\n" + "\n".join(cases) + "\n</testsuite>\n")
    (folder / "truth.json").write_text(json.dumps({"faults": faults}))
    (folder / "source").unlink(missing_ok=True)
    (folder / "source").symlink_to("../../.source")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in {"runs": 1, "passing": 299, "failing": 1, "methods": 2000, "entered": 400}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--lines", action="store_true", help="line coverage, and not only functions")
    args = parser.parse_args(arguments)
    write_sources(args.folder / ".source", args.methods)
    with ProcessPoolExecutor() as pool:
        list(pool.map(write_run, range(args.runs), repeat(args)))


if __name__ == "__main__":
    main()
