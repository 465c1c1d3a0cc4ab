"""The array samples of a study, with their betas left on disk until they are asked for."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from clockbook.arrays.repeats import link_repeats
from clockbook.arrays.roles import ROLES, SHARES, assign_roles, complete_roles
from clockbook.cache import fingerprint
from clockbook.errors import InputError, Unsupported, check_choice
from clockbook.io.matrix.probes import cpg_index
from clockbook.io.matrix.store import BetaStore, open_betas
from clockbook.io.sample_ids import match_samples
from clockbook.io.sheet.samples import left_out_note, read_samples
from clockbook.io.sheet.variables import check_variables, with_variables
from clockbook.stats.adjustment import is_known
from clockbook.stats.labels import MIN_PEOPLE, n_people
from clockbook.study import ArraySource, Study

BLOCK_VALUES = 16_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Samples from one or more beta matrices.

    Attributes
    ----------
    samples
        One row per sample: ``age``, ``group``, ``case``, ``cohort``, ``source``, ``panel``,
        ``simulated``, ``matrix_id``, ``split``, a boolean per role and, where known, ``sex``,
        ``batch``, ``donor``, ``smoking`` and ``cell_*`` fractions; then the sheet's own
        columns. ``matches`` names the arrays of one person that the sheet did not link.
    stores
        The beta matrix of each source.
    notes
        What was converted, left out or decided while reading, as sentences. They name samples.
    understood
        For each source, which columns were read as what, and the size of each group.
    study
        The settings that the cohort was read with.
    panel
        The panel that it was narrowed to; empty in a study that has only one.
    """

    samples: pd.DataFrame
    stores: Mapping[str, BetaStore]
    notes: tuple[str, ...] = ()
    understood: tuple[str, ...] = ()
    study: Study = field(default_factory=Study)
    panel: str = ""

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        return f"Cohort of {len(self):,} samples by {len(self.cpgs):,} CpGs"

    @property
    def age(self) -> pd.Series:
        """Each sample's age, in years."""
        return self.samples["age"]

    @cached_property
    def cpgs(self) -> pd.Index:
        """The CpGs that every source has."""
        each = [store.cpgs for store in self.stores.values()] or [pd.Index([], dtype="str")]
        return reduce(lambda shared, cpgs: shared.intersection(cpgs, sort=False), each)

    @property
    def split(self) -> bool:
        """Whether training and test samples come from a seeded split of one source."""
        return bool(self.samples["split"].any())

    @property
    def simulated(self) -> bool:
        """Whether any sample is simulated."""
        return bool(self.samples["simulated"].any())

    @property
    def fingerprint(self) -> str:
        """A digest of the samples and their betas."""
        return fingerprint((self.samples, self.stores))

    def betas(self, cpgs: Iterable[str]) -> pd.DataFrame:
        """Read samples by ``cpgs``, as float32, with NaN where a source lacks a CpG."""
        names = cpg_index(cpgs)
        # CpG-major like the stores, so that each CpG's values lie together.
        values = np.empty((len(names), len(self)), dtype=np.float32)
        for source, store in self.stores.items():
            rows = (self.samples["source"] == source).to_numpy()
            stored = store.select(names[store.cpgs.get_indexer(names) >= 0].unique())
            own = stored.reindex(index=self.samples["matrix_id"][rows], columns=names).to_numpy().T
            values[:, slice(None) if rows.all() else rows] = own
        return pd.DataFrame(values.T, index=self.samples.index, columns=names, copy=False)

    def blocks(self) -> Iterator[pd.DataFrame]:
        """Read all shared CpGs, a few thousand at a time."""
        n_stored = sum(len(store.samples) for store in self.stores.values())
        size = max(BLOCK_VALUES // max(n_stored, 1), 1)
        for start in range(0, len(self.cpgs), size):
            yield self.betas(self.cpgs[start : start + size])

    def subset(self, keep: pd.Series | pd.Index | np.ndarray) -> "Cohort":
        """Keep the samples picked by a mask or by ID, and the columns they have values in."""
        samples = self.samples.loc[keep]
        if len(samples):
            samples = samples.dropna(axis="columns", how="all")
        sources = set(samples["source"])
        stores = {source: store for source, store in self.stores.items() if source in sources}
        return replace(self, samples=samples, stores=stores)

    def with_role(self, *roles: str) -> "Cohort":
        """Keep the samples that have any of some roles, such as ``"audit"`` or ``"train"``."""
        for role in roles:
            check_choice("role", role, ROLES)
        if not (kept := self.samples[list(roles)].any(axis="columns")).any():
            named = " or ".join(map(repr, roles))
            raise Unsupported(f"It needs array samples with the role {named}; the study has none.")
        return self.subset(kept)

    def controls(self, role: str | None = None) -> "Cohort":
        """Keep the controls, or those of them that have a role."""
        people = self.with_role(role) if role else self
        return people.subset(~people.samples["case"])

    def without_small_groups(self) -> "Cohort":
        """Leave no group of fewer than five people, whom a summary could identify.

        Such a disease is left out. Such a label of controls becomes the commonest one.
        """
        group, case = self.samples["group"], self.samples["case"]
        sizes = group.map({name: n_people(rows) for name, rows in self.samples.groupby("group")})
        small = sizes < MIN_PEOPLE
        if n_people(self.samples[~case]) >= MIN_PEOPLE:
            group, small = group.mask(small & ~case, group[sizes[~case].idxmax()]), small & case
        if small.all():
            raise Unsupported(f"It needs a group of at least {MIN_PEOPLE} people.")
        return replace(self, samples=self.samples.assign(group=group)).subset(~small)

    def in_panel(self, panel: str = "") -> "Cohort":
        """Keep one panel, by default the first: sources that are trained and tested together."""
        panels = list(dict.fromkeys(source.panel for source in self.study.arrays))
        check_choice("panel", panel := panel or panels[0], panels)
        kept = self.subset(self.samples["panel"] == panel)
        return replace(kept, panel=panel if len(panels) > 1 else "")


def read_cohort(study: Study) -> Cohort:
    """Do the work of `clockbook.load_cohort`, for a study whose files are on this machine."""
    if not study.arrays:
        raise Unsupported("It needs array data: a beta matrix and a sample sheet.")
    sources = [_load_source(source, study.adjust + study.exposures) for source in study.arrays]
    samples = _stack([source.samples for source in sources])
    notes = [note for source in sources for note in source.notes]
    stores = {name: store for source in sources for name, store in source.stores.items()}
    assigned = []
    for panel in samples["panel"].unique():
        linked = link_repeats(Cohort(samples[samples["panel"] == panel], stores))
        members, notes = linked.samples, [*notes, *linked.notes]
        roles = complete_roles({s.name: s.roles for s in study.arrays if s.panel == panel})
        assigned.append(members.join(assign_roles(members, roles, seed=study.seed)))
        notes += _split_notes(members, roles, study.seed)
    understood = tuple(text for source in sources for text in source.understood)
    cohort = Cohort(pd.concat(assigned).loc[samples.index], stores, tuple(notes), understood, study)
    _check_named_columns(cohort)
    return cohort


def _check_named_columns(cohort: Cohort) -> None:
    """Check covariates and exposures on each set of samples in which effects are estimated."""
    study, samples = cohort.study, cohort.samples
    audited = samples[samples["audit"]]
    check_variables(audited if len(audited) else samples, study.exposures, "exposures")
    panels = [rows for _, rows in samples[samples["shifts"] | samples["test"]].groupby("panel")]
    for people in filter(len, [audited, *panels]):
        check_variables(people, [name for name in study.adjust if name != "cells"], "adjust")
        if "cells" in study.adjust:
            from clockbook.arrays.blood_cells import with_cell_fractions

            if not is_known(with_cell_fractions(cohort.subset(people.index)).samples, "cells"):
                raise InputError(
                    "'adjust' names 'cells', but the sheet has no cell fractions and the betas "
                    "give none. Add them, or take it out of 'adjust'."
                )


def _load_source(source: ArraySource, variables: Iterable[str]) -> Cohort:
    assert source.betas is not None, "open_study downloads GEO series"
    sheet_path = source.samples or source.betas
    sheet = read_samples(
        sheet_path, columns=source.columns, control=source.control, age_unit="years"
    )
    sheet = with_variables(sheet, variables)
    store = open_betas(source.betas, scale=source.scale)
    matched = match_samples(sheet.table.index, store.samples, aliases=sheet.aliases)
    if matched.empty:
        raise InputError(
            f"No sample of {sheet_path} is in {source.betas}: the sheet has IDs like "
            f"{sheet.table.index[0]!r} and the matrix {store.samples[0]!r}. Use the same IDs."
        )
    samples = sheet.table.loc[matched.index].drop(columns="file", errors="ignore")
    samples = samples.assign(
        cohort=samples["cohort"].fillna(source.name) if "cohort" in samples else source.name,
        source=source.name,
        panel=source.panel,
        simulated=source.simulated,
        matrix_id=matched,
    )
    notes = [
        *sheet.notes,
        *store.notes,
        *left_out_note(sheet.table.index.difference(matched.index), "no betas"),
        *left_out_note(store.samples.difference(pd.Index(matched)), "no usable row in the sheet"),
    ]
    # In order of ID, so that no result depends on the order of rows in a file.
    return Cohort(
        samples.sort_index(),
        {source.name: store},
        notes=tuple(f"{source.name}: {note}" for note in notes),
        understood=(f"{source.name}\n{sheet.describe()}",),
    )


def _stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Stack sources, putting the source's name before IDs and batches that two of them use."""
    samples = pd.concat(tables).rename_axis("sample").reset_index()
    for column in {"sample", "batch"} & set(samples):
        shared = samples.groupby(column)["source"].transform("nunique") > 1
        if shared.any():
            samples[column] = samples[column].mask(
                shared, samples["source"] + "/" + samples[column]
            )
    return samples.set_index("sample")


def _split_notes(samples: pd.DataFrame, roles: Mapping[str, set[str]], seed: int) -> Iterator[str]:
    for source, own in roles.items():
        shares = {part: share for part, share in SHARES.items() if part in own}
        if len(shares) > 1:
            total = sum(shares.values())
            parts = ", ".join(f"{part} {share / total:.0%}" for part, share in shares.items())
            donors = samples.loc[samples["source"] == source].filter(["donor"])
            who = "Donors" if donors.notna().any(axis=None) else "Samples"
            yield f"{source}: {who} were split at random with seed {seed}: {parts}."
