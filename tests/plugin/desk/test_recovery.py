import subprocess
import sys

import numpy as np

KILLED = """
import os, pathlib, sys, threading, napari, numpy
from qtpy.QtTest import QTest
from nenomimo.annotate import recovery, state
from nenomimo.plugin.desk import guard

folder, guard.COPY_EVERY, threads, write = pathlib.Path(sys.argv[2]), 1, [], recovery.write
state.user_state_path = lambda *_, **__: folder
recovery.write = lambda *a, **k: (write(*a, **k), threads.append(threading.current_thread()))
viewer = napari.Viewer()
scan = viewer.open(sys.argv[1], plugin="napari-nenomimo")[0]
place = {name: getattr(scan, name) for name in ("scale", "translate", "units")}
layer = viewer.add_labels(0 * scan.data, name="drawn", **place)
layer.data_setitem(tuple(numpy.array([[5], [6], [7]])), 3)
while not threads:
    QTest.qWait(50)
os._exit(9 if threads[0] is not threading.main_thread() else 1)
"""


def test_work_is_offered_back_after_a_crash(
    viewer, dock, open_scan, patients, own_state, answer, qtbot
):
    command = [sys.executable, "-c", KILLED, patients / "A/flair.nii", own_state]
    assert subprocess.run(command, timeout=120).returncode == 9
    widget = dock("Extract ROI")
    open_scan(patients / "B/flair.nii")
    qtbot.wait(50)
    assert not widget.guard.questions
    open_scan(patients / "A/t1ce.nii")
    assert "A has unsaved work from before" in answer(widget, "Bring it back")
    assert np.argwhere(viewer.layers["drawn"].data).tolist() == [[5, 6, 7]]
    assert widget.desk.ledger.unsaved == [viewer.layers["drawn"]]
    viewer.layers.remove("drawn")
    answer(widget, "Discard")
    qtbot.waitUntil(lambda: not [*own_state.glob("recovery/*")])
