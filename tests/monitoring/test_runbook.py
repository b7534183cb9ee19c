import re

from click.testing import CliRunner

from compass_cli.main import compass
from tests.monitoring.pages import ROOT

RUNBOOK = (ROOT / "docs/operate/runbook.md").read_text()


def test_each_alert_links_to_its_own_entry_and_each_entry_has_an_alert():
    _, *alerts = (ROOT / "deploy/prometheus/alerts.yml").read_text().split("- alert: ")
    entries = dict(re.findall(r"^## (\w+)\n\n\*\*(\w+)", RUNBOOK, re.MULTILINE))

    assert [alert.split()[0] for alert in alerts] == list(entries)
    for alert, (name, severity) in zip(alerts, entries.items(), strict=True):
        assert f"runbook_url: docs/operate/runbook.md#{name.lower()}\n" in alert
        assert f"severity: {severity.lower()}" in alert


def test_the_commands_and_panels_that_it_names_exist():
    commands = re.findall(r"`compass (ops [^`]+)`", RUNBOOK)
    panels = re.findall(r"(?<!\*)\*(\w[^*]+)\*(?!\*)", RUNBOOK)
    dashboard = (ROOT / "deploy/grafana/dashboards/compass.json").read_text()

    assert commands
    for command in commands:
        result = CliRunner().invoke(compass, [*command.split(), "--help"])
        assert result.exit_code == 0, result.output
    assert panels
    assert [title for title in panels if f'"title": "{title}' not in dashboard] == []
