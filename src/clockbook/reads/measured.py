"""Samples that came ready measured, as matrices of loci, turned into tracks."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from clockbook.cache import cached_folder, code_digest, fingerprint
from clockbook.errors import InputError
from clockbook.io.chromosomes import keyed_places
from clockbook.io.matrix.loci import read_loci
from clockbook.io.sample_ids import match_samples
from clockbook.io.sheet.samples import SampleSheet, left_out_note
from clockbook.io.values import examples
from clockbook.reads.measures import METHYLATION
from clockbook.reads.tracks import Tracks, write_tracks


def matrix_tracks(
    matrices: Mapping[str, Path], sheet: SampleSheet
) -> tuple[dict[str, Tracks], list[str]]:
    """Give the tracks of the sheet's samples that every matrix has, in order of name, and notes.

    A sample's folder is named for its values, so copies of a sample share one.
    """
    ids = sheet.table.index

    def fill(folder: Path) -> None:
        tables, notes = {}, []
        for measure, path in sorted(matrices.items()):
            table = read_loci(path, is_share=measure == METHYLATION)
            pairs = match_samples(ids, table.columns, aliases=sheet.aliases)
            if pairs.empty:
                raise InputError(
                    f"No sample of {path} ({examples(table.columns)}) is in the sheet "
                    f"({examples(ids)}). Use the same IDs in both."
                )
            notes += [
                *table.attrs["notes"],
                *left_out_note(ids.difference(pairs.index), f"no values in {path.name}"),
                *left_out_note(table.columns.difference(pairs), "no row in the sheet"),
            ]
            if measure != METHYLATION and table.max(axis=None) > 1 + 1e-6:
                notes.append(
                    f"{path.name} has values above 1, unlike scores computed from reads. Apply "
                    "its clocks only to matrices on the same scale."
                )
            tables[measure] = table[pairs].set_axis(pairs.index, axis="columns")
        shared = sorted(set(ids).intersection(*tables.values()))
        if not shared:
            raise InputError("No sample is in every one of the matrices. Use the same IDs in all.")
        names = {sample: _write_sample(folder, tables, sample) for sample in shared}
        (folder / "index.json").write_text(json.dumps([names, list(dict.fromkeys(notes))]))

    files = [(measure, path, path.name) for measure, path in sorted(matrices.items())]
    folder = cached_folder("samples", (code_digest(), files, list(ids), sheet.aliases), fill)
    names, notes = json.loads((folder / "index.json").read_text())
    return {sample: Tracks.open(folder / name) for sample, name in names.items()}, notes


def _write_sample(folder: Path, tables: Mapping[str, pd.DataFrame], sample: str) -> str:
    own = {
        measure: table[sample].dropna().reset_index(name="value")
        for measure, table in tables.items()
    }
    if not (folder / (name := fingerprint(own))).exists():
        (folder / name).mkdir()
        write_tracks(folder / name, own)
    return name


def matrix_values(path: Path, loci: pd.DataFrame) -> pd.DataFrame:
    """Look up a matrix at one measure's loci: samples by those loci, NaN where it has no value."""
    table = read_loci(path, is_share=(loci["measure"] == METHYLATION).all())
    own, wanted = keyed_places(table.index.to_frame(index=False)), keyed_places(loci)
    return table.set_axis(own).reindex(wanted).T.astype(np.float64)
