"""The Extract ROI dock's buttons: what they draw, their keys, and what they say of themselves."""

from nenomimo.plugin.roi.canvas import BOX, BRUSH, INSIDE, LASSO, OUTSIDE

TOOLS = {
    "Box": BOX,
    "Lasso": LASSO,
    "Inside": INSIDE,
    "Outside": OUTSIDE,
    "Brush": BRUSH,
    "Part": INSIDE,
    "Class": INSIDE,
}
SHORTCUTS = {
    "Find": "Shift+F",
    "Find all": "Shift+M",
    "Tumour parts": "Shift+T",
    "Box": "Shift+B",
    "Lasso": "Shift+D",
    "Inside": "Shift+I",
    "Outside": "Shift+O",
    "Brush": "Shift+R",
    "Part": "Shift+E",
    "Undo": "Shift+Z",
    "Accept": "Shift+Enter",
    "Save labels...": "Shift+S",
    "Next contrast": "Shift+C",
    "Hide labels": "Shift+H",
}
TOOLTIPS = {
    "Find": "Propose the tumour. Press again for the next candidate.",
    "Find all": "Step through every bright lesion. Accept takes one, and this skips it.",
    "Tumour parts": "Divide the outline, the labels or Find's tumour into BraTS's three labels.",
    "Box": "Drag around the region. Drag in another view to adjust its depth.",
    "Lasso": "Draw around the region on one slice or several. Right button: cut out.",
    "Inside": "Click or scribble on what belongs. Right button: outside.",
    "Outside": "Click or scribble on what does not. Right button: inside.",
    "Brush": "Paint the label, in any plane. Right button: erase it.",
    "Part": "Click a label to correct its connected part.",
    "Class": "Click a label to correct all of it.",
    "Brightest": "The paper's rule: take the brightest class.",
    "Undo": "Take back the last prompt, accept or stroke.",
    "Clear": "Start this object again.",
    "Add ROI images": "Add the image inside and outside as layers.",
    "Accept": "Write the outline, and start the next.",
    "Save labels...": "Accept any outline, and save the labels on the scan's grid.",
    "Next contrast": "Show the case's next scan.",
    "Hide labels": "Hide them, or show them again.",
}
