"""Times LEGATO at the paper's size, generated: 7,500 failing and 7,500 passing tests of 1,085 functions each.

usage: paper_size.py WHODUNIT FOLDER [OPTION OF `whodunit train`...]     The results are generated into FOLDER once.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import generate


def main(whodunit: str, folder: str, *options: str) -> None:
    if not Path(folder).exists():
        generate.main([folder, *generate.PAPER_SIZE.split()])
    with tempfile.NamedTemporaryFile() as model:
        train = "train --model legato --from-scratch --preset paper --labelled 0.08 --format json".split()
        began = time.perf_counter()
        trained = json.loads(
            subprocess.check_output([whodunit, *train, "--corpus", folder, "--out", model.name, *options])
        )
        seconds = time.perf_counter() - began
    gigabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"{trained['labelled']} labelled and {trained['unlabelled']} unlabelled failures on {trained['device']}")
    print(f"reading: {seconds - trained['seconds']:.0f} s; training: {trained['seconds']:.0f} s")
    print(f"an epoch: {trained['epoch_seconds']:.1f} s; host memory: {gigabytes:.1f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
