"""Makes `sslrootcert=system` work. The OpenSSL in psycopg's wheel looks in a missing folder."""

import os
import ssl
from collections.abc import Mapping

# Debian and Alpine, Red Hat, SUSE, and macOS: for a Python that does not know the place either.
_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def find_system_roots(url_options: Mapping[str, object]) -> None:
    """Tell OpenSSL where the system's CAs are, if this connection to PostgreSQL asks for them."""
    if url_options.get("sslrootcert", os.environ.get("PGSSLROOTCERT")) != "system":
        return
    # Whoever set either has chosen whom to trust.
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return
    paths = ssl.get_default_verify_paths()
    if bundle := paths.cafile or next(filter(os.path.isfile, _BUNDLES), None):
        os.environ["SSL_CERT_FILE"] = bundle
    if paths.capath:
        os.environ["SSL_CERT_DIR"] = paths.capath
