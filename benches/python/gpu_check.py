"""Checks that whodunit really uses CUDA, and agrees with the CPU and with the baseline. Exits with 1 if not.

usage: python3 gpu_check.py [cpu] [paper-size]

With `cpu`, it rehearses without a GPU. With `paper-size`, it only times training at the paper's size.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from legato import TOLERANCE, ask, compare
from terminal import Interface

here, device = Path(__file__).resolve().parent, "cpu" if "cpu" in sys.argv else "cuda"
whodunit, corpus = str(here / "whodunit"), str(here / "corpus")


def legato(work: Path) -> Iterator[str]:
    model = work / "legato.json"
    for options in (["--model=legato"], ["--model=legato/published"], ["--preset", "paper"]):
        print(f"\nLEGATO, {' '.join(options)}")
        yield from compare(whodunit, corpus, device, [*options, "--labelled", "0.08"], model)
        both = [ask(whodunit, "graphs", model, corpus, "--device", own)["graphs"] for own in ("cpu", device)]
        on_cpu, on_device = (torch.tensor([x for graph in own for x in graph["logits"]]) for own in both)
        gap = float((on_cpu - on_device).abs().max() / on_cpu.abs().max())
        print(f"logits on the CPU: differ by at most {gap:.1e} of the largest")
        if not gap < TOLERANCE:
            yield "logits on the CPU"


def gp(work: Path) -> Iterator[str]:
    for preset in ("paper", "default"):
        train = [whodunit, "train", "--model", "gp", "--from-scratch", "--preset", preset, "--corpus", corpus]
        cpu, other = (ask(*train, "--out", work / "gp.json", "--device", own) for own in ("cpu", device))
        print(f"\nGP, --preset {preset}: {cpu['seconds']:.2f} s on cpu, {other['seconds']:.2f} s on {other['device']}")
        if not other["device"].startswith(device):
            yield "GP's device"
        if (cpu["formula"], cpu["best_cost"]) != (other["formula"], other["best_cost"]):
            yield "GP's formula"


def interface(work: Path) -> Iterator[str]:
    """It ranks before it loads CUDA, which must not cost it the GPU."""
    where = ["--source", Path(corpus, ".source"), "--store", work / "store"]
    screen = Interface(whodunit, Path(corpus, "generated/0"), *where)
    print(f"\nThe interface: the first ranking after {screen.until('Suspects'):.2f} s")
    for version, key in enumerate("yn", 1):
        screen.press(key)
        trained = None
        while not trained and time.perf_counter() < screen.began + 60:
            screen.drain(0.3)
            versions = {(own["model"], own["version"]): own for own in ask(whodunit, "models", *where)}
            trained = versions.get(("legato", version), {}).get("training")
        if trained:
            print(f"fine-tune {version}: {trained['seconds']:.2f} s on {trained['device']}")
        if not trained or not trained["device"].startswith(device):
            yield f"fine-tune {version}"
    screen.quit()


def full_gpu(work: Path) -> Iterator[str]:
    """libtorch's allocator is held to less and less, so other users of the card do not suffer."""

    def train(megabytes: int) -> str:
        share = megabytes * 2**20 / torch.cuda.get_device_properties().total_memory
        limit = {"PYTORCH_CUDA_ALLOC_CONF": f"per_process_memory_fraction:{share:.9f}"}
        options = "train --model legato --preset paper --labelled 0.08 --epochs 1 --format json".split()
        command = [whodunit, *options, "--corpus", corpus, "--out", str(work / str(megabytes))]
        ran = subprocess.run(command, env=os.environ | limit, capture_output=True, text=True)
        if ran.returncode or ran.stderr:
            return f"FAILED: {ran.stderr[:300]}"
        return str(json.loads(ran.stdout).get("warnings", ["it fits"])[0])

    limits = [1600, 800, 400, 200, 100, 1]
    with ThreadPoolExecutor(len(limits)) as pool:
        outcomes = list(pool.map(train, limits))
    print("\nShort of GPU memory", *map("{} MB: {}".format, limits, outcomes), sep="\n")
    if any("FAILED" in outcome for outcome in outcomes):
        yield "a full GPU"
    yield from (f"going on with {way}" for way in ("smaller batches", "the CPU") if way not in "".join(outcomes))


libraries = Path(torch.__file__).parent / "lib"
os.environ["LD_LIBRARY_PATH"] = os.pathsep.join([str(libraries), *os.environ.get("LD_LIBRARY_PATH", "").split()])
print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if device == 'cuda' else 'the CPU'}")

if "paper-size" in sys.argv:
    # A whole training would take hours on the CPU.
    options = ["--device", device, *(["--epochs", "1"] if device == "cpu" else [])]
    sys.exit(subprocess.call([sys.executable, here / "paper_size.py", whodunit, here / "paper-size", *options]))

checks = [legato, gp, interface, *([full_gpu] if device == "cuda" else [])]
with tempfile.TemporaryDirectory() as scratch:
    problems = [problem for check in checks for problem in check(Path(scratch))]
print(f"\nFAILED: {', '.join(problems)}" if problems else f"\nEvery check passed on {device}.")
sys.exit(bool(problems))
