import clockbook as cb


def test_no_group_of_fewer_than_five_people_is_left_to_be_summed_up(
    people, array_study, write_study
):
    samples = people(control=60, spouse=8, arthritis=40, lupus=6)
    is_rare = samples["group"].isin(["spouse", "lupus"])
    array_study(samples.assign(donor=samples["group"].where(is_rare, samples.index)))
    entry = {"name": "clinic", "betas": "betas.csv", "samples": "samples.csv"}
    study = write_study(arrays=[entry | {"control": ["control", "spouse"]}])
    groups = cb.load_cohort(study).without_small_groups().samples["group"]
    assert groups.value_counts().to_dict() == {"control": 68, "arthritis": 40}
