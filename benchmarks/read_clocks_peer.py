"""Fill the cache of clockbook 0.1.0 with our tracks: ``python read_clocks_peer.py SHEET TRACKS``.

This runs in that release's environment. It stores tracks as we do, so they are linked and not
written again: both then read the same bytes, and one copy fits in memory where two would not.
"""

import json
import sys
from pathlib import Path
from unittest import mock

from clockbook.reads.cohort import load_read_cohort
from clockbook.study import SequencingSource

sheet, tracks = map(Path, sys.argv[1:])
folders = json.loads(tracks.read_text())


def link(folder: Path, ours: Path) -> None:
    index = json.loads((ours / "index.json").read_text())
    for track in index["spans"]:
        (folder / track).hardlink_to(ours / track)
    known = {key: index[key] for key in ("spans", "names", "depth")}
    (folder / "index.json").write_text(json.dumps(known))


with mock.patch.multiple(
    "clockbook.reads.tracks", _score=lambda path, _: Path(folders[path.name]), write_tracks=link
):
    load_read_cohort(SequencingSource(name="large", samples=sheet))
