"""A real MinIO server with one bucket."""

import hashlib
import hmac
import os
import time
from pathlib import Path
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree

from .common import (
    NO_PROXY,
    Daemon,
    Server,
    free_port,
    make_certificate,
    request,
    split_store_url,
    tool,
    wait_until_ready,
)

BUCKET = "vercd-test"
KEY_ID = "dummy-key-id"
SECRET = "dummy-secret-key"
REGION = "us-east-1"


def client_env(endpoint):
    """Sends clients to endpoint, whatever AWS settings the machine has. Empty means unset."""
    return NO_PROXY | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_SESSION_TOKEN": "",
        "AWS_PROFILE": "default",
        "AWS_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def sign(method, host, path, query, body, service="s3"):
    """The headers of Signature Version 4. path and query are escaped, and query is sorted."""
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    digest = hashlib.sha256(body).hexdigest()
    headers = {"host": host, "x-amz-content-sha256": digest, "x-amz-date": stamp}
    names = ";".join(headers)
    lines = [method, path, query, *(f"{k}:{v}" for k, v in headers.items()), "", names, digest]
    scope = f"{stamp[:8]}/{REGION}/{service}/aws4_request"
    summary = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{SECRET}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{summary}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return headers | {
        "authorization": f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{scope}, "
        f"SignedHeaders={names}, Signature={key.hex()}"
    }


class Minio(Server):
    """Keeps its data in folder, and its port from one start to the next."""

    def __init__(self, folder, tls=False):
        self.folder = Path(folder).resolve()
        self.address = f"127.0.0.1:{free_port()}"
        self.endpoint = f"{'https' if tls else 'http'}://{self.address}"
        self.env = client_env(self.endpoint)
        self.ca_bundle = None
        self._daemon = None
        self.folder.mkdir(parents=True, exist_ok=True)
        if tls:
            self.ca_bundle = self.folder / "certs/public.crt"
            make_certificate(self.ca_bundle, self.folder / "certs/private.key")
            self.env["AWS_CA_BUNDLE"] = str(self.ca_bundle)

    def start(self):
        env = {
            "HOME": str(self.folder),
            "PATH": os.environ["PATH"],
            "MINIO_ROOT_USER": KEY_ID,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        command = [tool("minio", "bin/minio"), "server", "--quiet", "--address", self.address]
        command += ["--certs-dir", self.folder / "certs", self.folder / "data"]
        self._daemon = Daemon(command, self.folder / "minio.log", env)
        wait_until_ready(self._check_ready, [self._daemon])

    def _check_ready(self):
        self.call("PUT", BUCKET)
        self.call("PUT", f"{BUCKET}/ready").checked()

    def stop(self):
        if self._daemon:
            self._daemon.kill()

    def url(self, name):
        return f"s3://{BUCKET}/stores/{name}"

    def via(self, address):
        """The env and the url function of clients that go through a relay at address."""
        return client_env(f"http://{address}"), self.url

    def call(self, method, path, query=None, body=b"", service="s3", headers=None):
        """A signed request for the literal BUCKET/KEY in path."""
        path = "/" + quote(path)
        query = urlencode(sorted((query or {}).items()), quote_via=quote)
        headers = (headers or {}) | sign(method, self.address, path, query, body, service)
        return request(method, f"{self.endpoint}{path}?{query}", body, headers, self.ca_bundle)

    def put(self, url, data):
        self.call("PUT", "/".join(split_store_url(url)), body=data).checked()

    def get(self, url):
        """Raises FileNotFoundError if there is no such object."""
        return self.call("GET", "/".join(split_store_url(url))).checked().body

    def delete(self, url):
        self.call("DELETE", "/".join(split_store_url(url))).checked()

    def list(self, url):
        """The sorted keys below url, relative to it."""
        bucket, path = split_store_url(url)
        prefix = path.rstrip("/") + "/" if path else ""
        query = {"list-type": "2", "encoding-type": "url", "prefix": prefix}
        keys = []
        while True:
            page = ElementTree.fromstring(self.call("GET", bucket, query).checked().body)
            keys += [unquote_plus(key.text)[len(prefix) :] for key in page.iterfind(".//{*}Key")]
            if page.findtext("{*}IsTruncated") == "false":
                return sorted(keys)
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")

    def temporary_keys(self):
        """Keys with a session token from MinIO's STS, as a credential_process prints them."""
        form = b"Action=AssumeRole&Version=2011-06-15&DurationSeconds=900"
        kind = {"content-type": "application/x-www-form-urlencoded"}
        reply = self.call("POST", "", body=form, service="sts", headers=kind).checked()
        fields = ElementTree.fromstring(reply.body).find(".//{*}Credentials")
        return {"Version": 1} | {field.tag.split("}")[1]: field.text for field in fields}
