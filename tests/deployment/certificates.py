"""A private CA, and what PostgreSQL and Redis need to serve nothing but TLS."""

from pathlib import Path

import trustme
from psycopg import sql


class Certificates:
    def __init__(self, folder, name="127.0.0.1"):
        folder.mkdir()
        self.ca, self.cert, self.key = (str(folder / f"{f}.pem") for f in ("ca", "cert", "key"))
        authority = trustme.CA()
        issued = authority.issue_cert(name)
        authority.cert_pem.write_to_path(self.ca)
        issued.cert_chain_pems[0].write_to_path(self.cert)
        issued.private_key_pem.write_to_path(self.key)
        Path(self.key).chmod(0o600)

    def redis_config(self, port):
        return (
            f"port 0\ntls-port {port}\ntls-cert-file {self.cert}\ntls-key-file {self.key}\n"
            f"tls-ca-cert-file {self.ca}\ntls-auth-clients no\ntls-replication yes\n"
        )

    def require_on(self, postgres):
        options = {"ssl": "on", "ssl_cert_file": self.cert, "ssl_key_file": self.key}
        with postgres.connect_as_superuser() as conn:
            for name, value in options.items():
                conn.execute(sql.SQL("ALTER SYSTEM SET {} = {}").format(sql.SQL(name), value))
            (rules,) = conn.execute("SHOW hba_file").fetchone()
        Path(rules).write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")
        postgres.stop()
        postgres.start()
