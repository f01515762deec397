"""A private certificate authority for servers on loopback."""

from datetime import datetime, timedelta, timezone
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def write_certificates(folder):
    """A bundle whose second authority signed for 127.0.0.1, and that server's certificate with its key."""
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("other", "authority", "server")}
    now, day = datetime.now(timezone.utc), timedelta(days=1)

    def certificate(name, issuer, extension):
        names = [x509.Name.from_rfc4514_string(f"CN={each}") for each in (issuer, name)]
        builder = x509.CertificateBuilder(*names, keys[name].public_key(), 1, now - day, now + day)
        return builder.add_extension(extension, True).sign(keys[issuer], SHA256()).public_bytes(Encoding.PEM)

    authorities = [
        certificate(name, name, x509.BasicConstraints(True, None)) for name in ("other", "authority")
    ]
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    key = keys["server"].private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "bundle.pem").write_bytes(b"".join(authorities))
    (folder / "server.pem").write_bytes(certificate("server", "authority", address) + key)
    return folder / "bundle.pem", folder / "server.pem"
