"""The command line: arguments in, exit code out.

Commands import what they need when they run, so that ``--help`` answers at once.
"""

import inspect
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from cyclopts import App, CycloptsError, Parameter, validators

from clockbook.errors import BuildError, InputError
from clockbook.reads.scores import heterogeneity as scores

app = App(
    name="clockbook",
    help="Audit and build DNA-methylation age clocks.",
    default_parameter=Parameter(negative=()),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)

Scale = Literal["auto", "beta", "percent", "m"]
Count = Annotated[int, Parameter(validator=validators.Number(gte=0))]
Several = Annotated[list[str] | None, Parameter(consume_multiple=True)]


@app.command
def build(
    study: str | None = None,
    /,
    *,
    out: Path,
    betas: Path | None = None,
    samples: Path | None = None,
    control: list[str] | None = None,
    column: list[str] | None = None,
    adjust: Several = None,
    exposure: Several = None,
    scale: Scale | None = None,
    reads: Path | None = None,
    reference: Path | None = None,
    age_unit: Literal["years", "months", "weeks"] | None = None,
    only: Several = None,
    workers: Count | None = None,
    scheduler: str | None = None,
) -> None:
    """Run the chapters on a study and render the book.

    Parameters
    ----------
    study
        demo (the default), papers, papers-full or a study.yml.
    out
        Folder for the report.
    betas
        In place of a study: one beta matrix. Writes OUT/study.yml to edit and rerun.
    samples
        The sample sheet of --betas. A GEO series matrix needs none.
    control
        The control group's label in the sheet, when it is not obvious; may be repeated.
    column
        ROLE=NAME: the sheet's column for the age, group, batch, ...; may be repeated.
    adjust
        Columns of the sheet to allow for in every effect, besides age, cohort and batch.
    exposure
        Columns of --samples to test against age acceleration.
    scale
        The scale of --betas, when the values leave it in doubt.
    reads
        In place of a study: a sheet of sample, age and file. Writes OUT/study.yml.
    reference
        The genome of --reads, as FASTA, for aligners that write no XM tag.
    age_unit
        The unit of the ages in --reads.
    only
        Names or numbers of the chapters to run.
    workers
        Cores to use; all by default.
    scheduler
        Address of a Dask scheduler, for per-sample scoring and permutations.
    """
    from clockbook.parallel import WORKERS_VARIABLE
    from clockbook.report.build import build
    from clockbook.study import StudyFile

    labels = control[0] if control and len(control) == 1 else control
    of_arrays, of_reads = (None, labels) if reads and not betas else (labels, None)
    arrays = _source("betas", betas=betas, samples=samples, control=of_arrays, scale=scale)
    sequencing = _source(
        "reads", reads=reads, reference=reference, age_unit=age_unit, control=of_reads
    )
    named = {key: names for key, names in (("adjust", adjust), ("exposures", exposure)) if names}
    if named and not (arrays or sequencing):
        raise InputError(
            "--adjust and --exposure go with --betas or --reads. In a study, use 'adjust' and "
            "'exposures'."
        )
    if column:
        if len(arrays + sequencing) != 1:
            raise InputError(
                "--column goes with either --betas or --reads. In a study, use 'columns'."
            )
        (arrays + sequencing)[0]["columns"] = _columns(column)
    own = None
    if arrays or sequencing:
        if study:
            raise InputError("Give either a study, or files with --betas or --reads, not both.")
        own = StudyFile.check({"arrays": arrays, "sequencing": sequencing, **named})
    if workers:
        os.environ[WORKERS_VARIABLE] = str(workers)
    chapters = [name for names in only or () for name in names.split(",")]
    index = build(own or study or "demo", out=out, only=chapters, scheduler=scheduler, quiet=False)
    sys.stdout.write(f"{index}\n")


def _columns(pairs: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        role, _, name = (word.strip() for word in pair.partition("="))
        if not (role and name):
            raise InputError(f"--column takes ROLE=NAME, such as age=Alter, not {pair!r}.")
        if columns.setdefault(role.lower(), name) != name:
            raise InputError(f"--column names two columns for {role!r}. Keep one.")
    return columns


def _source(lead: str, **options: object) -> list[dict[str, Any]]:
    """Turn the options that describe one cohort into its entry in a study file."""
    given = {name: value for name, value in options.items() if value is not None}
    if given and lead not in given:
        raise InputError(f"--{next(iter(given)).replace('_', '-')} goes with --{lead}. Add that.")
    entry = {"samples" if name == "reads" else name: value for name, value in given.items()}
    return [{"name": "cohort 1", **entry}] if entry else []


@app.command
def predict(
    betas: Path,
    /,
    *,
    clock: list[str] | None = None,
    samples: Path | None = None,
    control: list[str] | None = None,
    column: list[str] | None = None,
    scale: Scale = "auto",
    reference: Path | None = None,
    cpgs: Path | None = None,
    max_missing: float | None = None,
) -> None:
    """Score samples with clocks. Writes CSV to standard output.

    Parameters
    ----------
    betas
        A beta matrix. For a clock trained on sequencing: a sheet of sample and file, or one file.
    clock
        A clock's name or file; may be repeated. By default, the common clocks that the matrix
        covers; with all, every clock that it covers.
    samples
        A sample sheet with ages. Adds each clock's age acceleration, and gives GrimAge age and sex.
    control
        The control group's label in --samples, when it is not obvious; may be repeated.
    column
        ROLE=NAME: the sheet's column for the age, group, cohort, ...; may be repeated.
    scale
        The scale of the matrix, when the values leave it in doubt.
    reference
        For CRAM, and reads without an XM tag: the genome, as FASTA.
    cpgs
        For mHap files: the list of CpG positions.
    max_missing
        The largest share of a clock's weight to fill in. By default 0.15, or 0.3 for sequencing.
    """
    from clockbook.arrays.age_acceleration import with_acceleration
    from clockbook.io.sheet.samples import read_samples
    from clockbook.io.tables import write_csv
    from clockbook.predicting import predict

    _source("samples", samples=samples, control=control, column=column)
    sheet = samples and read_samples(samples, columns=_columns(column or []), control=control)
    scores = predict(
        betas,
        clock,
        samples=sheet,
        scale=scale,
        reference=reference,
        cpgs=cpgs,
        max_missing=max_missing,
    )
    write_csv(with_acceleration(scores, sheet) if sheet else scores, sys.stdout, index=True)


@app.command
def clocks() -> None:
    """List the known clocks, with their terms and their coverage on each array, as CSV."""
    from clockbook.datasets.catalogue import list_clocks
    from clockbook.io.tables import write_csv

    write_csv(list_clocks(), sys.stdout, index=True)


def _takes_the_options_of(function: Callable) -> Callable[[Callable], Callable]:
    """Give a command a function's options and help. Its input has no name, and it needs --out."""
    first, *options = inspect.signature(function).parameters.values()
    for k, option in enumerate(options):
        if option.name == "out":
            options[k] = option.replace(annotation=Path, default=option.empty)
        elif Path in get_args(option.annotation):
            options[k] = option.replace(annotation=Path | None)
    signature = inspect.Signature(
        [first.replace(kind=first.POSITIONAL_ONLY, annotation=Path), *options]
    )

    def adopt(command: Any) -> Callable:
        command.__signature__, command.__doc__ = signature, function.__doc__
        command.__annotations__ = {o.name: o.annotation for o in signature.parameters.values()}
        return command

    return adopt


@app.command
@_takes_the_options_of(scores.heterogeneity)
def heterogeneity(path: Path, /, **options: Any) -> None:
    sys.stdout.write(f"{scores.heterogeneity(path, **options)}\n")


@app.command
def simulate(*, out: Path, seed: Count = 0) -> None:
    """Write the simulated demo as ordinary files with its study.yml, as a template.

    Parameters
    ----------
    out
        Folder for the files.
    seed
        Seed of the simulation.
    """
    from clockbook.datasets.demo import simulate

    sys.stdout.write(f"{simulate(out, seed=seed)}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A failure is one line on standard error and a non-zero exit code."""
    logger, handler = logging.getLogger("clockbook"), logging.StreamHandler()
    logger.addHandler(handler)
    # Being terminated cleans up just as Ctrl-C does.
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        return _fail(f"{error} See clockbook --help.", code=2)
    except BrokenPipeError:  # The reader, such as head, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, BuildError, OSError) as error:
        return _fail(str(error), code=1)
    except MemoryError:
        return _fail("Out of memory. Use fewer workers or a larger machine.", code=1)
    except KeyboardInterrupt:
        return _fail("Interrupted. Finished work is kept; run the command again.", code=130)
    finally:
        logger.removeHandler(handler)
        signal.signal(signal.SIGTERM, on_terminate)
    return 0


def _fail(message: str, *, code: int) -> int:
    sys.stderr.write(f"clockbook: {' '.join(message.splitlines())}\n")
    return code
