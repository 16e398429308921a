"""Replays each project's real bugs in commit order through the binary, with the truth standing in for the labeler.

usage: replay.py WHODUNIT REAL [OTHER CORPUS...]

Each project starts from models that learned from the other projects alone. Every bug is ranked by those, by the
store's fine-tuned ones without and with the methods' record, and with --since the parent of the last commit that wrote
a faulty line.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

whodunit, real, *others = (str(Path(argument).resolve()) for argument in sys.argv[1:])


def ask(*arguments: object) -> Any:
    output = subprocess.run([whodunit, *map(str, arguments), "--format", "json"], capture_output=True, text=True)
    if output.returncode:
        raise RuntimeError(output.stderr)
    return json.loads(output.stdout)


def git(bug: Path, *arguments: str) -> str:
    return subprocess.run(["git", "-C", bug / "source", *arguments], capture_output=True, text=True).stdout.strip()


def faulty(ranking: dict[str, Any], faults: list[dict[str, Any]]) -> list[dict[str, Any]]:
    def holds(suspect: dict[str, Any], fault: dict[str, Any]) -> bool:
        middle = (fault["start_line"] + fault["end_line"]) // 2
        return bool(suspect["file"] == fault["file"] and suspect["start_line"] <= middle <= suspect["end_line"])

    return [suspect for suspect in ranking["suspects"] if any(holds(suspect, fault) for fault in faults)]


def is_first(ranking: dict[str, Any], faults: list[dict[str, Any]]) -> bool:
    found = faulty(ranking, faults)
    return bool(found) and sum(other["score"] >= found[0]["score"] for other in ranking["suspects"]) == 1


def without_record(rank: tuple[object, ...], store: Path) -> dict[str, Any]:
    """The blend of the active versions, each named by its number."""
    active = [f"{own['model']}:{own['version']}" for own in ask("models", "--store", store) if own["active"]]
    blended: dict[tuple[str, int, str], dict[str, Any]] = {}
    for model in active:
        for own in ask(*rank, "--store", store, "--model", model)["suspects"]:
            place = (own["file"], own["start_line"], own["name"])
            blended.setdefault(place, own | {"score": 0.0})["score"] += own["score"]
    return {"suspects": sorted(blended.values(), key=lambda own: -own["score"])}


def last_good(bug: Path, faults: list[dict[str, Any]]) -> str:
    lines = [(fault["file"], line) for fault in faults for line in fault["lines"]]
    commits = {git(bug, "blame", "-sl", f"-L{line},{line}", "--", file)[:40].lstrip("^") for file, line in lines}
    newest = git(bug, "rev-list", "--no-walk", *sorted(filter(None, commits))).split("\n")[0] if any(commits) else ""
    return git(bug, "rev-parse", "--verify", "--quiet", f"{newest}^") if newest else ""


def replay(project: Path, scratch: Path) -> list[dict[str, Any]]:
    for number, corpus in enumerate([real, *others]):
        (scratch / str(number)).mkdir()
        for other in Path(corpus).iterdir():
            if other.name != project.name:
                (scratch / str(number) / other.name).symlink_to(other)
    base, store = scratch / "base", scratch / "store"
    corpora = [word for number in range(1 + len(others)) for word in ("--corpus", scratch / str(number))]
    for kind in sorted({version["model"] for version in ask("models", "--store", base)}):
        # Pinned, since the shipped models know this project and would win the check.
        ask("train", "--from-scratch", "--model", kind, *corpora, "--out", scratch / kind)
        for own in (base, store):
            version = ask("models", "import", scratch / kind, "--store", own)["version"]
            ask("models", "pin", f"{kind}:{version}", "--store", own)
        ask("models", "unpin", kind, "--store", store)
    results = []
    bugs = sorted(
        (truth.parent for truth in project.glob("*/truth.json")), key=lambda bug: git(bug, "log", "-1", "--format=%ct")
    )
    for labels, bug in enumerate(bugs):
        faults, source = json.loads((bug / "truth.json").read_text())["faults"], ("--source", bug / "source")
        rank = ("rank", bug, "--top", 0, *source)
        result = {"labels": labels, "base": is_first(ask(*rank, "--store", base), faults)}
        result["tuned"] = is_first(without_record(rank, store), faults)
        result["record"] = is_first(ask(*rank, "--store", store), faults)
        if good := last_good(bug, faults):
            since = ask(*rank, "--store", base, "--since", good)
            edited = sum(suspect["reasons"][0].startswith("Edited") for suspect in since["suspects"])
            result |= {"since": is_first(since, faults), "edited": edited}
        for failure in ask("add", bug, *source, "--store", store)[0]["failures"]:
            named = ("--failure", failure["id"], *source, "--store", store)
            for suspect in faulty(ask("rank", "--top", 0, *named), faults):
                ask("label", "confirm", f"{suspect['file']}:{suspect['start_line']}", *named)
        began = time.perf_counter()
        trained = ask("train", *source, "--store", store)
        refused = sum(not own["active"] for own in trained.get("trained", [trained]))
        results.append(result | {"seconds": time.perf_counter() - began, "refused": refused})
    return results


def row(name: str, results: list[dict[str, Any]], *columns: str) -> str:
    shares = [f"{100 * statistics.mean(own[column] for own in results):.1f}" for column in columns if results]
    return f"| {' | '.join([name, str(len(results)), *shares])} |"


projects = sorted(path for path in Path(real).iterdir() if path.is_dir())
with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(os.cpu_count()) as pool:
    replayed = pool.map(lambda project: replay(project, Path(tempfile.mkdtemp(dir=temporary))), projects)
    everything = [result for results in replayed for result in results]
print("| Bugs labelled before | Bugs | Top-1 %, no labels | Fine-tuned | With the record |\n|---|---|---|---|---|")
for low, high in [(0, 0), (1, 5), (6, 10), (11, 99), (0, 99)]:
    within = [own for own in everything if low <= own["labels"] <= high]
    print(row(f"{low} to {high}", within, "base", "tuned", "record"))
changes = [own["record"] - own["base"] for own in everything]
print(f"\nThe labels put {changes.count(1)} faults first that were not, and {changes.count(-1)} no longer.")
print("\n| Suspects edited | Bugs | Top-1 % | With --since |\n|---|---|---|---|")
for low, high in [(0, 9), (10, 49), (50, 9999)]:
    print(row(f"{low} to {high}", [own for own in everything if low <= own.get("edited", -1) <= high], "base", "since"))
seconds = [own["seconds"] for own in everything]
print(f"\n`whodunit train` took {statistics.median(seconds):.1f} s at the median, and {max(seconds):.1f} s at most.")
print(f"The check refused {sum(own['refused'] for own in everything)} versions.")
