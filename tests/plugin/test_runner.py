import gc
import weakref

import numpy as np
import pytest

from nenomimo.core.work import Progress
from nenomimo.plugin.common.runner import Runner


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_job_that_has_ended_holds_no_scan(viewer, qtbot, cancelled):
    def start(scan):
        def steps():
            yield Progress("Summing")
            return scan.sum()

        runner.start(steps(), lambda total: results.append(total + scan[0]))
        return weakref.ref(scan)

    runner, results = Runner(), []
    held = start(np.ones(3))
    if cancelled:
        runner.cancel()
    qtbot.waitUntil(lambda: gc.collect() >= 0 and held() is None)
    assert results == ([] if cancelled else [4])
