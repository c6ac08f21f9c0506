"""Certificates for mutual TLS: a small authority of the federation's own signs them all."""

import datetime
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fact_data.errors import DataError

# Sites check the server's certificate for this name, so the server can change its address.
SERVER_NAME = "federation.fact-filter.invalid"
VALID_DAYS = 3650
_FILES = ("authority.pem", "certificate.pem", "key.pem")


@dataclass(frozen=True)
class Keys:
    """One party's folder, in PEM."""

    authority: bytes
    certificate: bytes
    key: bytes

    @classmethod
    def load(cls, folder: Path) -> "Keys":
        keys = cls(*((folder / name).read_bytes() for name in _FILES))
        try:
            certificate = x509.load_pem_x509_certificate(keys.certificate)
            x509.load_pem_x509_certificate(keys.authority)
            key = serialization.load_pem_private_key(keys.key, None)
        except (ValueError, TypeError) as error:
            raise DataError(f"{folder} holds a damaged key or certificate") from error
        if certificate.public_key() != key.public_key():
            raise DataError(f"{folder}: the key is not the certificate's")
        return keys


def _certificate(
    name: str,
    key: ec.EllipticCurvePrivateKey,
    authority_key: ec.EllipticCurvePrivateKey,
    *extensions: x509.ExtensionType,
) -> bytes:
    def subject(common_name: str) -> x509.Name:
        return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])

    is_authority = key is authority_key
    authority = subject("fact-filter federation authority")
    # From yesterday: clocks differ.
    start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)
    builder = (
        x509.CertificateBuilder()
        .subject_name(authority if is_authority else subject(name))
        .issuer_name(authority)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + datetime.timedelta(days=VALID_DAYS))
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(authority_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _issue(name: str, authority_key: ec.EllipticCurvePrivateKey) -> tuple[bytes, bytes]:
    """A certificate and its key. A site's cannot pass for the server's."""
    extensions: list[x509.ExtensionType] = [
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
    ]
    if name == "server":
        extensions = [
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
            x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME)]),
        ]
    key = ec.generate_private_key(ec.SECP256R1())
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return _certificate(name, key, authority_key, *extensions), secret


def make_keys(folder: Path, sites: Sequence[str]) -> None:
    """A folder for the server and one for each site. The authority's own key is not kept."""
    parties = ["server", *sites]
    if len(set(parties)) < len(parties) or not all(
        re.fullmatch(r"[\w-]{1,60}", p) for p in parties
    ):
        raise ValueError(
            "sites need distinct names of letters, digits and '-', other than 'server'"
        )
    if folder.exists():
        raise FileExistsError(f"{folder} exists; keys are never replaced, so name a new folder")
    authority_key = ec.generate_private_key(ec.SECP256R1())
    authority = _certificate("", authority_key, authority_key)
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=f".{folder.name}.", dir=folder.parent))
    try:
        for party in parties:
            (draft / party).mkdir(mode=0o700)
            for name, pem in zip(_FILES, (authority, *_issue(party, authority_key)), strict=True):
                (draft / party / name).touch(mode=0o600)
                (draft / party / name).write_bytes(pem)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
