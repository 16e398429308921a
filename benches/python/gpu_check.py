"""Checks that whodunit really uses CUDA, and agrees with the CPU and with the baseline. Exits with 1 if not.

usage: python3 gpu_check.py [cpu] [paper-size]

With `cpu`, it rehearses every step without a GPU. With `paper-size`, it only times training at the paper's size.
"""

import os
import subprocess
import sys
from pathlib import Path

import torch
from legato import TOLERANCE, ask, compare

here, device = Path(__file__).resolve().parent, "cpu" if "cpu" in sys.argv else "cuda"
libraries = Path(torch.__file__).parent / "lib"
os.environ["LD_LIBRARY_PATH"] = os.pathsep.join([str(libraries), *os.environ.get("LD_LIBRARY_PATH", "").split()])
whodunit, corpus, model = str(here / "whodunit"), str(here / "corpus"), here / "legato.json"
print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if device == 'cuda' else 'the CPU'}")

if "paper-size" in sys.argv:
    # A whole training would take hours on the CPU.
    options = ["--device", device, *(["--epochs", "1"] if device == "cpu" else [])]
    sys.exit(subprocess.call([sys.executable, here / "paper_size.py", whodunit, here / "paper-size", *options]))

problems = []
for options in (["--model=legato"], ["--model=legato/published"], ["--preset", "paper"]):
    print(f"\nLEGATO, {' '.join(options)}")
    problems += compare(whodunit, corpus, device, [*options, "--labelled", "0.08"], model)
    here_and_there = [ask(whodunit, "graphs", model, corpus, "--device", own)["graphs"] for own in ("cpu", device)]
    on_cpu, on_device = (torch.tensor([x for graph in own for x in graph["logits"]]) for own in here_and_there)
    gap = float((on_cpu - on_device).abs().max() / on_cpu.abs().max())
    print(f"logits on the CPU: differ by at most {gap:.1e} of the largest")
    problems += [] if gap < TOLERANCE else ["logits on the CPU"]

for preset in ("paper", "default"):
    train = [whodunit, "train", "--model", "gp", "--from-scratch", "--preset", preset, "--corpus", corpus]
    cpu, other = (ask(*train, "--out", here / "gp.json", "--device", own) for own in ("cpu", device))
    print(f"\nGP, --preset {preset}: {cpu['seconds']:.2f} s on cpu, {other['seconds']:.2f} s on {other['device']}")
    problems += [] if other["device"].startswith(device) else ["GP's device"]
    problems += [] if (cpu["formula"], cpu["best_cost"]) == (other["formula"], other["best_cost"]) else ["GP's formula"]

print(f"\nFAILED: {', '.join(problems)}" if problems else f"\nEvery check passed on {device}.")
sys.exit(bool(problems))
