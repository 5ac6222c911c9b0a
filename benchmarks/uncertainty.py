"""Whether high uncertainty marks the errors, on BrainWeb's noisy T1."""

import numpy as np
from common import Row, brainweb_truth, parser, table
from sklearn.metrics import roc_auc_score

import nenomimo
from nenomimo.core.settings import MODELS


def main() -> None:
    data = parser(__doc__).parse_args().data
    image, truth = nenomimo.read(data / "brainweb/t1_noisy.nii.gz"), brainweb_truth(data)

    def row(model: str) -> Row:
        result = nenomimo.segment(image, model=model, k=3)
        wrong, doubt = (result.labels != truth)[truth > 0], result.uncertainty()[truth > 0]
        ranked = wrong[np.argsort(-doubt, kind="stable")]
        shares = wrong.mean(), doubt.mean(), ranked[: wrong.size // 10].sum() / wrong.sum()
        return f"`{model}`", roc_auc_score(wrong, doubt), *(f"{share:.1%}" for share in shares)

    table(
        ["model", "AUC", "mislabelled", "mean uncertainty", "errors in the most uncertain tenth"],
        map(row, MODELS),
    )


if __name__ == "__main__":
    main()
