"""The groups of a sequencing cohort, which only a comparison of groups reads."""

from clockbook.errors import InputError, Unsupported
from clockbook.io.sheet.samples import SampleSheet, read_samples
from clockbook.io.sheet.variables import check_variables, with_variables
from clockbook.io.values import fold
from clockbook.study import SequencingSource, Study


def grouped_sheet(source: SequencingSource, study: Study) -> SampleSheet:
    """Read a sequencing sheet with its groups, and with those of the study's covariates it has.

    Raises
    ------
    Unsupported
        If it has no controls and other group. Unless the study names the groups' column or the
        controls, doubt about them costs only the comparison, and so is no `InputError`.
    """
    try:
        sheet = read_samples(
            source.samples, columns=source.columns, control=source.control, age_unit=source.age_unit
        )
    except InputError as doubt:
        if source.control or "group" in map(fold, source.columns):
            raise
        raise Unsupported(str(doubt).replace(str(source.samples), source.samples.name)) from None
    if sheet.table["case"].nunique() < 2:
        raise Unsupported(
            "It needs a column 'group' in the sheet, with controls and another group."
        )
    sheet = with_variables(sheet, study.adjust)
    check_variables(sheet.table, sheet.table.columns.intersection(study.adjust), "adjust")
    return sheet
