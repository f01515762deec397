import yaml


def doctor(site, status, **config):
    recipe = {"pipeline_name": "shop", "source": site.source(**config), "sink": site.sink}
    (site.folder / "recipe.yml").write_text(yaml.safe_dump(recipe))
    output = site.command("doctor", "recipe.yml", status=status)
    assert site.gms.writes == []
    return output


def test_doctor_counts_what_a_run_would_do(site):
    output = doctor(site, 0)
    assert "4 of 4 tables are in the catalog" in output and "4 new or changed tables of 4" in output
    site.ingest()
    (site.lake / "products.csv").unlink()
    output = doctor(site, 0)
    assert "0 new or changed tables of 3" in output and "1 retracted with 1 tables that are gone" in output


def test_doctor_finds_urns_that_do_not_match_and_missing_privileges(site):
    output = doctor(site, 1, env="DEV")
    assert "0 of 4 tables" in output and f"The catalog has {site.urn('customers')}" in output
    site.gms.policies.privileges = {"EDIT_ENTITY"}
    assert "lacks: Delete on our own entities; Manage Structured Properties" in doctor(site, 1)
