"""Time, memory and errors on BrainWeb's noisy T1, warm, with the peers in the same run."""

from collections.abc import Iterator
from functools import partial

import peers
from common import Row, added_memory, brainweb_truth, parser, table, timed

import nenomimo

OURS = [
    ("adaptive", 3),
    ("adaptive", (3, 9)),
    ("wscfmm", 3),
    ("gmm", 3),
    ("msnburr", (3, 9)),
    ("fssn", (3, 9)),
]


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--quick", action="store_true", help="leave out ANTs and dipy")
    arguments = command.parse_args()
    image = nenomimo.read(arguments.data / "brainweb/t1_noisy.nii.gz").data
    truth = brainweb_truth(arguments.data)

    def errors(labels: object) -> str:
        return f"{nenomimo.compare(labels, truth, mask=truth).misclassification:.2%}"

    def rows() -> Iterator[Row]:
        for model, k in OURS:
            run = partial(nenomimo.segment, image, model=model, k=k)
            run()
            result, seconds = timed(run, 5)
            yield f"`{model}`, K = {k}", errors(result.labels), seconds, round(added_memory(run))
        for name in peers.QUICK + (() if arguments.quick else peers.SLOW):
            labels, seconds = peers.run(name, image, image > 0, 3 if name in peers.QUICK else 1)
            yield name, errors(labels), seconds, ""

    table(["method", "mislabelled", "seconds", "added MB"], rows())


if __name__ == "__main__":
    main()
