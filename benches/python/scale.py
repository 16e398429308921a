"""Times the interface and the commands on generated results, small and large.

usage: scale.py WHODUNIT FOLDER     The inputs are generated into FOLDER once, and kept.
"""

import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from pathlib import Path

import generate
from terminal import Interface

SIZES = {
    "typical": "--runs 12 --lines",
    "stored": generate.PAPER_SIZE,
    "tenth": "--passing 1499 --methods 40000 --entered 1085",
    "large": "--passing 14999 --methods 40000 --entered 1085",
    "lines": "--passing 14999 --methods 40000 --entered 1085 --lines",
}
whodunit, folder = (Path(argument).resolve() for argument in sys.argv[1:])
work = folder / "work"


def run(name: str, number: int = 0) -> Path:
    return folder / name / "generated" / str(number)


def where(name: str) -> list[object]:
    return ["--source", folder / name / ".source", "--store", work / name]


def command(title: str, *arguments: object) -> None:
    began = time.perf_counter()
    child = subprocess.Popen([whodunit, *map(str, arguments)], stdout=subprocess.DEVNULL, cwd=work)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    if title:
        print(f"{title:58} {time.perf_counter() - began:7.2f} s {usage.ru_maxrss / 1024:6.0f} MB", flush=True)


def deliver(source: Path, results: Path, moved: bool = True) -> None:
    copy = work / "arriving" if moved else results
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("source"), copy_function=shutil.copyfile)
    if moved:
        copy.rename(results)


def show(title: str, seconds: float) -> None:
    print(f"{title:58} {seconds:7.3f} s", flush=True)


def commands() -> None:
    for name, size in [("typical", "300 tests"), ("tenth", "1,500 tests"), ("large", "15,000 tests")]:
        for verb in ("inspect", "rank", "add"):
            command(f"{verb}, {size}", verb, run(name), *where(name))
    command("add, 15,000 tests with line coverage", "add", run("lines"), *where("lines"))
    for number in range(75):
        command("", "add", run("stored", number), *where("stored"))
    command("label confirm, 7,500 stored failures", "label", "confirm", "step0", *where("stored"))
    commands_on_the_store("stored", "7,500 stored failures")


def commands_on_the_store(name: str, size: str) -> None:
    lines = ["label list", "label export", "label queue", "review", "models", "train", "train", "rank --failure 1"]
    for line in [*lines, f"failure export {name}.failure", f"failure import {name}.failure"]:
        command(f"{line}, {size}", *line.split(), *where("stored"))


def arrivals() -> None:
    results = work / "results"
    for name, size, moved in [("typical", "300", True), ("typical", "300", False), ("large", "15,000", True)]:
        shutil.rmtree(work / name)
        shutil.rmtree(results, ignore_errors=True)
        screen = Interface(whodunit, results, *where(name))
        screen.drain(1)
        deliver(run(name), results, moved)
        seconds = screen.press("").until("Suspects")
        show(f"A run of {size} tests {'moved' if moved else 'copied'} in, to its ranking on screen", seconds)
        print(f"{'The most memory by then':68} {screen.peak_megabytes():6.0f} MB")
        screen.quit()
    shutil.rmtree(results)


def interface() -> None:
    results = work / "results"
    screen = Interface(whodunit, results, *where("stored"))
    show("Start to the first frame, 7,500 stored failures", screen.until("whodunit"))
    show("Start to the first ranking", screen.until("Suspects"))
    screen.drain(0.5)
    show("A label, to its mark in the ranking", screen.press("y").until("✓"))
    deliver(run("large"), results)
    screen.press("t")
    delays = []
    for key in "jk" * 150:
        screen.drain(0.01)
        delays.append(screen.press(key).until("▸"))
    show("A key to its frame while training and reading, median", statistics.median(delays))
    show("The same, 99th percentile of 300", statistics.quantiles(delays, n=100)[98])
    screen.drain(10)
    before = screen.cpu_seconds()
    time.sleep(20)
    show("CPU time in 20 idle seconds", screen.cpu_seconds() - before)
    screen.quit()


def labelled() -> None:
    """Every stored failure gets one confirmation and two rejections, of methods that every test enters."""
    keys = sqlite3.connect(work / "stored" / "whodunit.db").execute("SELECT key FROM failures WHERE run <= 75")
    with (work / "labels").open("w") as out:
        for number, (key,) in enumerate(keys):
            for position, verdict in enumerate(["reject", "reject", "confirm"]):
                method = 4 * ((3 * number + position) % 1000)
                where_it_is = {"file": generate.path(method), "method": f"step{method}", "signature": "(int x)"}
                said = {"verdict": verdict, "author": "generated", "origin": "person", "time": "2020-01-01T00:00:00Z"}
                print(json.dumps({"format": 2, "failure": key, **where_it_is, **said}), file=out)
    command("label import, 22,000 labels", "label", "import", "labels", *where("stored"))
    command("", "add", run("stored", 74), *where("stored"))
    commands_on_the_store("labelled", "22,000 labels")
    screen = Interface(whodunit, work / "nothing", *where("stored"))
    show("Start to the first ranking, 22,000 labels", screen.until("Suspects"))
    screen.drain(0.5)
    show("A label, to its mark in the ranking", screen.press("y").until("✓"))
    screen.quit()


if __name__ == "__main__":
    for own, options in SIZES.items():
        if not (folder / own).exists():
            generate.main([str(folder / own), *options.split()])
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    commands()
    arrivals()
    interface()
    labelled()
