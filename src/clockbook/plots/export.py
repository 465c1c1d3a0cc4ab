"""Finish a figure, and turn it into files and a small image for the page."""

import io
import warnings
from pathlib import Path

from matplotlib import pyplot
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from PIL import Image

from clockbook.plots.style import OWN_FIGURE, VERMILION, style

DPI, PAGE_DPI = 200, 110


@style()
def export(plot: Axes | Figure, path: Path | None, simulated: bool) -> tuple[bytes, int]:
    """Save a figure at `path` and as a PDF beside it, and close it.

    Returns
    -------
    A PNG in 256 colours, at about a third of the size, and its width on the page in pixels.
    """
    figure = plot.get_figure(root=True)
    assert figure is not None
    pyplot.close(figure)
    full, small = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings():
        # Names in a script that the font lacks, or very long ones, must not stop a report.
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        if figure.get_gid() == OWN_FIGURE:
            _say_once(figure)
        box = _fix_layout(figure, simulated)
        figure.savefig(full, dpi=DPI, bbox_inches=box, pil_kwargs={"compress_level": 3})
        if path:
            path.write_bytes(full.getvalue())
            undated = {"CreationDate": None}
            figure.savefig(path.with_suffix(".pdf"), dpi=300, bbox_inches=box, metadata=undated)
    with Image.open(full) as image:
        image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(small, "png")
    return small.getvalue(), round(box.width * PAGE_DPI)


def _say_once(figure: Figure) -> None:
    """Gather the panels' legends above them, and write a label that all share only once."""
    entries: dict[str, Artist] = {}
    for ax in figure.axes:
        entries.update(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
        if legend := ax.get_legend():
            legend.remove()
    if entries:
        figure.legend(
            entries.values(), entries, loc="outside upper center", ncols=min(len(entries), 4)
        )
    for axis, write in (("xaxis", figure.supxlabel), ("yaxis", figure.supylabel)):
        labels = [getattr(ax, axis).label for ax in figure.axes]
        if len(labels) > 1 and len(texts := {label.get_text() for label in labels}) == 1:
            write(texts.pop(), fontsize="medium")
            for label in labels:
                label.set_text("")
    for text in figure.findobj(Text):
        text.set_parse_math(False)


def _fix_layout(figure: Figure, simulated: bool) -> Bbox:
    """Give the box, in inches, that holds it all. A label above it travels with the image."""
    figure.set_dpi(DPI)  # Text is measured at the resolution at which it will be drawn.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # With any engine, even "none", each save draws twice.
    for legend in figure.legends:  # Or it would move to the edge of the box when that is saved.
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
    box = figure.get_tightbbox().padded(0.05)
    if not simulated:
        return box
    x, y = (box.x1 - 0.05, box.y1) / figure.get_size_inches()
    figure.text(x, y, "Simulated data", ha="right", color=VERMILION, weight="bold")
    return Bbox.from_extents(box.x0, box.y0, box.x1, box.y1 + 0.15)
