import pytest
import yaml

from tests.support import ROOT
from webhook.kube import kinds


@pytest.mark.parametrize("kind", kinds.WATCHED, ids=repr)
def test_the_chart_may_list_and_watch_every_kind_in_the_table(kind):
    # test_chart.py holds this file to the chart.
    objects = yaml.safe_load_all((ROOT / "manifests/daemonguard.yaml").read_text())
    (role,) = (each for each in objects if each and each["kind"] == "ClusterRole")
    group = kind.api_version.rpartition("/")[0]
    assert {"list", "watch"} <= {
        verb
        for rule in role["rules"]
        if group in rule["apiGroups"] and kind.plural in rule["resources"]
        for verb in rule["verbs"]
    }
