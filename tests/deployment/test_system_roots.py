"""`sslrootcert=system`, on a system whose only CA is one of the test's own."""

from contextlib import closing

from tests.deployment.certificates import Certificates
from tests.support.command import error_line, run_compass
from tests.support.servers import Servers


def trusting(site, ca):
    """The variables of a Python whose OpenSSL was built to look in that file."""
    (site.folder / "sitecustomize.py").write_text(
        "import _ssl\n"
        f"_ssl.get_default_verify_paths = lambda: ('SSL_CERT_FILE', {ca!r}, 'SSL_CERT_DIR', '')\n"
    )
    return {"PYTHONPATH": str(site.folder), "PYTHONDONTWRITEBYTECODE": "1"}


def test_the_systems_cas_are_trusted_and_no_others(site, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    ours, others = Certificates(site.folder / "ours"), Certificates(site.folder / "others")
    with closing(Servers(site.folder)) as servers:
        urls, query = servers.empty_database(), "?sslmode=verify-full&sslrootcert=system"
        ours.require_on(servers.postgres)
        env = {
            "COMPASS_DATABASE_URL": urls.service + query,
            "COMPASS_MIGRATION_DATABASE_URL": urls.owner + query,
        }

        refused = run_compass("migrate", env=env | trusting(site, others.ca))
        assert "certificate verify failed" in error_line(refused)

        env |= trusting(site, ours.ca)
        assert run_compass("migrate", env=env).stderr == ""
        site.start("api", "worker", **env)
