"""What the tests of faults share."""

import hashlib
import random
import uuid
from pathlib import Path

from harness import write_tree
from servers.minio import Minio
from servers.relay import Relay, hdfs_error, s3_error

# Requests whose replies carry the bytes of a pack or of a pinned object.
BYTES = r"^/vercd-test/[^?]*/(objects|pinned)/[^?]*$|/(objects|pinned)/.*op=OPEN.*data-node="


class Remote(Relay):
    """A new store on a real server, which every home reaches through this relay."""

    def __init__(self, server):
        super().__init__(server)
        self.is_s3 = isinstance(server, Minio)
        self.store = self.url(uuid.uuid4().hex)
        self.settings = self.env | {"VERCD_STORE": self.store}

    def error(self, status):
        """An error document in the server's own style."""
        if self.is_s3:
            codes = {403: "AccessDenied", 409: "ConditionalRequestConflict", 503: "SlowDown"}
            return s3_error(status, codes.get(status, "InternalError"))
        return hdfs_error(status, "AccessControlException" if status == 403 else "IOException")

    def naming(self, folder):
        """Matches the PUT with which an object in that folder of the store comes to exist."""
        return f"/{folder}/" if self.is_s3 else f"/{folder}/.*op=RENAME"


def random_files(count, size, seed=0):
    generator = random.Random(f"{count} {size} {seed}")
    return {f"{size}-{i:04}": generator.randbytes(size) for i in range(count)}


def new_tree(home, files):
    return write_tree(home.folder.parent / uuid.uuid4().hex, files)


def sums_of(files):
    """The lines of sha256sum."""
    return {f"{hashlib.sha256(data).hexdigest()}  {name}" for name, data in files.items()}


def is_asleep(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[0] in "SD"
