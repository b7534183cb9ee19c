"""The Compose file and the Kubernetes manifests, as far as they can be run without containers.

Their commands start as real processes, with the image's variables and their own and no others.
Only addresses and paths are swapped for local ones.
"""

import os
import re
import secrets
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from compass_cli.stack.binaries import find_program
from compass_cli.stack.child import start_together
from compass_cli.stack.ports import HOST, free_port
from compass_cli.stack.postgres import SUPERUSER, Postgres, new_passwords
from compass_cli.stack.service import Service, get
from compass_core.settings import Settings, WebSettings
from tests.deployment.certificates import Certificates
from tests.support.waiting import wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
KUBERNETES = DEPLOY / "kubernetes"
IMAGE_ENV = dict(re.findall(r"(COMPASS_\w+)=(\S+)", (DEPLOY / "Dockerfile").read_text()))
SERVICES = {"api", "worker", "waker", "sweeper", "web"}
CLIENT_VARIABLES = {"COMPASS_URL", "COMPASS_TLS", "COMPASS_TLS_CA_FILE"}


def manifests():
    listed = yaml.safe_load((KUBERNETES / "kustomization.yaml").read_text())["resources"]
    return [each for file in listed for each in yaml.safe_load_all((KUBERNETES / file).read_text())]


def check_unchanged(command, env):
    """What would differ on loopback: that it may listen on the image's own addresses."""
    kind = WebSettings if command == "web" else Settings
    fields = {name.removeprefix("COMPASS_").lower(): env[name] for name in env}
    known = {*Settings.model_fields, *WebSettings.model_fields}
    assert {f"COMPASS_{name}".upper() for name in fields.keys() - known} <= CLIENT_VARIABLES
    settings = kind(**{name: fields[name] for name in fields.keys() & kind.model_fields.keys()})
    if command in ("api", "web"):
        settings.refuse_plaintext_on(getattr(settings, f"{command}_address"))


def run_fleet(site, variables, api_port, probes):
    """Migrate, start each command with its variables, and see every probe pass."""
    assert variables.keys() == SERVICES | {"migrate"}
    assert not [name for name in variables["web"] if "DATABASE" in name or "REDIS" in name]
    owners = [name for name, env in variables.items() if "COMPASS_MIGRATION_DATABASE_URL" in env]
    assert owners == ["migrate"]
    keyed = {name for name, env in variables.items() if env.get("COMPASS_ENCRYPTION_KEYS")}
    assert keyed == {"api", "waker"}
    for command, env in variables.items():
        check_unchanged(command, IMAGE_ENV | env)

    base = {"PATH": os.defpath, "TMPDIR": str(site.folder), **IMAGE_ENV}
    migrate = [sys.executable, "-m", "compass_cli", "migrate"]
    subprocess.run(migrate, env=base | variables["migrate"], check=True)
    ports = {"api": {"api_port": api_port}, "web": {"web_port": free_port()}}
    services = [
        Service(name, base | variables[name], site.folder, site.reaper, **ports.get(name, {}))
        for name in SERVICES
    ]
    site.children += services
    start_together(services)
    asked = [(service.metrics_port, path) for service in services for path in probes]
    wait_until(lambda: all(get(*each)[0] == 200 for each in asked), timeout=60)


@pytest.mark.parametrize("manifest", manifests(), ids=lambda m: m["kind"] + m["metadata"]["name"])
def test_a_manifest_fits_the_schema(manifest):
    kubernetes_validate.validate(manifest, kubernetes_validate.latest_version(), strict=True)


def test_the_pods_of_the_manifests_start_and_pass_their_probes(site, servers):
    urls, api_port = servers.empty_database(), free_port()
    certificates = Certificates(site.folder / "tls")
    sources = {
        "compass-settings": dict(
            re.findall(r"^(\w+)=(.*)", (KUBERNETES / "settings.env").read_text(), re.MULTILINE)
        ),
        "compass-stores": {"COMPASS_DATABASE_URL": urls.service, **site.env},
        "compass-migration": {"COMPASS_MIGRATION_DATABASE_URL": urls.owner},
        "compass-encryption": {"COMPASS_ENCRYPTION_KEYS": secrets.token_hex(32)},
    }
    local = {
        "/etc/compass/tls/tls.crt": certificates.cert,
        "/etc/compass/tls/tls.key": certificates.key,
        "/etc/compass/tls/ca.crt": certificates.ca,
        "compass-api:50051": f"{HOST}:{api_port}",
    }
    variables = {}
    for manifest in manifests():
        if manifest["kind"] in ("Deployment", "Job"):
            (container,) = manifest["spec"]["template"]["spec"]["containers"]
            (command,) = container["args"]
            env = variables[command] = {}
            for source in container["envFrom"]:
                env |= sources[next(iter(source.values()))["name"]]
            env |= {each["name"]: local[each["value"]] for each in container.get("env", [])}
    probes = re.findall(r"path: (/\w+)", (KUBERNETES / "patches/service.yaml").read_text())

    assert set(probes) == {"/healthz", "/readyz"}
    run_fleet(site, variables, api_port, probes)


def test_the_services_of_the_compose_file_start_on_its_roles_and_its_redis(site):
    postgres = Postgres(site.folder / "db", new_passwords(), site.folder, site.reaper)
    site.children.append(postgres)
    postgres.start()
    ports = {"postgres:5432": postgres.port, "redis:6379": free_port(), "api:50051": free_port()}
    text = (DEPLOY / "compose.yaml").read_text()
    passwords = {name: secrets.token_hex(8) for name in re.findall(r"\$\{(\w+):\?", text)}
    text = re.sub(r"\$\{(\w+):\?.*?\}", lambda found: f"x{passwords[found[1]]}", text)
    text = text.replace("${ENCRYPTION_KEYS:-}", f"{secrets.token_hex(32)},{secrets.token_hex(32)}")
    for address, port in ports.items():
        text = text.replace(address, f"{HOST}:{port}")
    services = yaml.safe_load(text)["services"]

    psql = [find_program("psql"), "--set", "ON_ERROR_STOP=1", postgres.url(SUPERUSER, "postgres")]
    roles = ["--file", DEPLOY / "postgres/roles.sql"]
    subprocess.run([*psql, *roles], env=services["postgres"]["environment"], check=True)
    redis_port = ports["redis:6379"]
    site.redis(redis_port, f"port {redis_port}", *services["redis"]["command"][1:])
    variables = {
        service["command"][0]: service["environment"]
        for service in services.values()
        if service["image"].startswith("compass:")
    }

    run_fleet(site, variables, ports["api:50051"], ["/readyz"])

    *_, check = services["web"]["healthcheck"]["test"]
    check = check.replace(":9100/", f":{site.children[-1].metrics_port}/")
    subprocess.run([sys.executable, "-c", check], check=True)
