"""Batch throughput on one core and on two, and its memory, on the FLAIR volumes. Linux only."""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from common import parser, table


def run(scans: list[Path], cores: int) -> tuple[float, float]:
    """Seconds for the whole command, and the peak MB of all its processes together."""
    with tempfile.TemporaryDirectory() as folder:
        for index, scan in enumerate(scans):
            shutil.copyfile(scan, Path(folder, f"{index}.nii.gz"))
        command = ["taskset", "-c", f"0-{cores - 1}", sys.executable, "-m", "nenomimo", "batch"]
        start, peak = time.perf_counter(), 0
        running = psutil.Popen([*command, folder, "-o", f"{folder}/out"], stdout=subprocess.DEVNULL)
        while running.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (running, *running.children())))
            time.sleep(0.05)
        assert running.returncode == 0
        return time.perf_counter() - start, peak / 1e6


def main() -> None:
    scans = sorted(parser(__doc__).parse_args().data.glob("tumour3d/*/flair.nii.gz"))
    run(scans[:2], 2)  # compile
    runs = (
        (len(scans) * copies, run(scans * copies, 1), run(scans * copies, 2)) for copies in (1, 10)
    )
    table(
        ["scans", "1 core, s", "2 cores, s", "gain", "peak MB on 2 cores"],
        (
            (n, f"{one[0]:.1f}", f"{two[0]:.1f}", f"{one[0] / two[0]:.2f}", round(two[1]))
            for n, one, two in runs
        ),
    )


if __name__ == "__main__":
    main()
