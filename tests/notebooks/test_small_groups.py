import ast
import json

import pytest


@pytest.mark.parametrize("chapter", ["cpg_selection", "elastic_net", "residuals"])
def test_the_ages_under_a_rare_label_of_controls_are_not_summed_up(
    chapter, people, array_study, write_study, request
):
    array_study(people(control=60, spouse=2, arthritis=40))
    entry = {"name": "clinic", "betas": "betas.csv", "samples": "samples.csv"}
    study = write_study(arrays=[entry | {"control": ["control", "spouse"]}])
    (path,) = request.config.rootpath.glob(f"notebooks/??_{chapter}.ipynb")
    parameters, first = ("".join(c["source"]) for c in json.loads(path.read_bytes())["cells"][1:3])
    *steps, shown = map(ast.unparse, ast.parse(first).body)
    variables = {}
    exec("\n".join([parameters, f"study = {study!r}", *steps]), variables)
    assert eval(shown, variables)["count"].to_dict() == {"arthritis": 40, "control": 60}
