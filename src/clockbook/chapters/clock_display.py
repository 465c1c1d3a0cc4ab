"""Put trained array clocks on a chapter's page and among its results."""

from collections.abc import Iterable

from clockbook.arrays.clock import LinearClock
from clockbook.arrays.clock_file import save_clock
from clockbook.chapters.page import Page
from clockbook.chapters.phrases import count, listing
from clockbook.chapters.trained import ClockGenes, Model, Panel
from clockbook.plots.enrichment import plot_enrichment
from clockbook.plots.style import subplots

CPG_COLUMNS = {"cpg": "CpG", "gene": "Gene", "weight": "Weight (years)", "age_r": "r with age"}


def save_clocks(page: Page, clocks: Iterable[LinearClock]) -> str:
    """Write clocks among a chapter's results, and say how to use them."""
    names = []
    for clock in clocks:
        path = page.path(f"clock_{clock.name}.csv")
        save_clock(clock, path)
        names.append(path.name)
    return (
        f"A build saves {listing(names)} in its results folder. "
        f"To score new samples, run: clockbook predict BETAS --clock results/{names[0]}"
    )


def show_genes(page: Page, genes: ClockGenes, model: Model, panel: Panel) -> None:
    """Show a clock's CpGs with their genes, and the functions that those favour."""
    subject, name = f"{model.recipe.label}{panel.where}", model.clock.name
    page.say(*genes.describe(subject))
    caption = f"The CpGs of {subject}, by their correlation with age in the training controls."
    columns = {key: heading for key, heading in CPG_COLUMNS.items() if key in ("cpg", *genes.cpgs)}
    page.table(genes.cpgs, f"{name}_cpgs", caption, columns=columns)
    if genes.terms is not None and len(genes.terms):
        caption = (
            f"The gene sets most favoured by the {count(genes.terms.attrs['n_genes'], 'gene')} of "
            f"{subject}, among {genes.terms.attrs['n_background']:,} candidate genes."
        )
        figure, ax = subplots(height=3.2)
        plot_enrichment(genes.terms, ax=ax, n_terms=8)
        page.figure(figure, f"{name}_functions", caption)
        page.save(genes.terms, f"{name}_functions")
