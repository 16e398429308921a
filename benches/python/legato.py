"""Checks LEGATO against the baseline, and times an epoch of each. Exits with 1 if they disagree.

usage: legato.py WHODUNIT CORPUS [--device cuda] [--labelled 0.08] [OPTION OF `whodunit train`...]
"""

import argparse
import ctypes
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from legato_baseline import Trainer, failure

EPOCHS = 5
TOLERANCE = 1e-3
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def ask(*command: object) -> Any:
    return json.loads(subprocess.check_output([*map(str, command), "--format", "json"]))


def disagreements(exported: dict[str, Any], device: str) -> list[str]:
    trainer, graphs = Trainer(exported, device, dropout=False), exported["graphs"]
    failures = [failure(graph).to(device) for graph in graphs]
    logits = [row for own in failures for row in trainer.predict([own])]
    size = exported["settings"]["batch"]
    losses = trainer.losses(trainer.labelled[:size], trainer.unlabelled[:size])
    gradients = {name: tensor.grad for name, tensor in trainer.network.own.items()}
    compared = {
        "logits": (torch.cat(logits), [logit for graph in graphs for logit in graph["logits"]]),
        "losses": (losses, exported["losses"]),
        "gradients": (
            torch.cat([gradients[name] for name in exported["gradients"]]),
            [value for values in exported["gradients"].values() for value in values],
        ),
    }
    problems = []
    for name, (theirs, ours) in compared.items():
        gap = float((theirs.cpu() - torch.tensor(ours)).abs().max() / theirs.abs().max().cpu())
        print(f"{name}: differ by at most {gap:.1e} of the largest")
        problems += [] if gap < TOLERANCE else [name]
    guesses = [chosen for own in failures for chosen in trainer.guess([own])]
    same = sum(chosen == sorted(graph["pseudo_labels"]) for chosen, graph in zip(guesses, graphs, strict=True))
    print(f"pseudo-labels: the same for {same} of {len(graphs)} failures, of which {sum(map(bool, guesses))} get any")
    return problems + ([] if same == len(graphs) else ["pseudo-labels"])


def compare(whodunit: str, corpus: str, device: str, options: list[str], model: Path) -> list[str]:
    """Trains `model`, and returns what the two disagree on."""
    own = [option for option in options if option.startswith("--model=")] or ["--model=legato"]
    shared = [*(option for option in options if option not in own), "--device", device]
    train = ["train", "--from-scratch", "--corpus", corpus, "--epochs", EPOCHS, "--out", model]
    trained = ask(whodunit, *train, *own, *shared)
    exported = ask(whodunit, "graphs", model, corpus, *shared)
    problems = disagreements(exported, device)
    problems += [] if trained["device"].startswith(device) and exported["device"].startswith(device) else ["device"]
    # Left alone, glibc often hands the baseline's memory back after each step, which slows it by half.
    for setting, limit in {M_TRIM_THRESHOLD: 2**31 - 1, M_MMAP_THRESHOLD: 2**25}.items():
        ctypes.CDLL(None).mallopt(setting, limit)
    seconds = {}
    for threads in {1, torch.get_num_threads()}:
        torch.set_num_threads(threads)
        trainer = Trainer(exported, device, dropout=True)
        seconds[threads] = statistics.median(trainer.epoch() for _ in range(EPOCHS))
    ours, theirs = trained["epoch_seconds"], min(seconds.values())
    sizes = f"{trained['labelled']} labelled and {trained['unlabelled']} unlabelled failures"
    print(f"an epoch of {sizes} on {trained['device']}: {ours:.3f} s, baseline {theirs:.3f} s, {theirs / ours:.1f}x")
    return problems


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("whodunit")
    parser.add_argument("corpus")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--labelled", default="0.08")
    args, rest = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = compare(
            args.whodunit, args.corpus, args.device, [*rest, "--labelled", args.labelled], Path(scratch, "m")
        )
    sys.exit(f"they disagree on: {', '.join(found)}" if found else 0)
