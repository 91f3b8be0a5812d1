import pytest

from pst_hf import PSTConfig, PSTError


@pytest.mark.parametrize(
    ("typed", "name"),
    [("Apache 2.0", "apache-2.0"), ("MIT License", "mit"), ("CC BY-NC 4.0", "cc-by-nc-4.0"), ("GPLv3", "gpl-3.0")],
)
def test_a_licence_as_people_write_it_gets_the_hubs_name(typed, name, caplog):
    assert (PSTConfig(license=typed).license, caplog.text) == (name, "")


def test_another_is_refused_unless_the_hub_may_know_it(caplog):
    with pytest.raises(PSTError, match=r"Did you mean 'apache-2\.0'"):
        PSTConfig(license="Apache two")
    assert PSTConfig(license="eupl-1.1").license == "eupl-1.1"
    assert "The Hub will refuse the upload unless" in caplog.text
