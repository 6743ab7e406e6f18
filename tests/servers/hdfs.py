"""Real Hadoop NameNodes and one DataNode."""

import json
import os
import shutil
from pathlib import Path
from urllib.parse import quote, urlencode
from xml.sax.saxutils import escape

from .common import (
    NO_PROXY,
    Daemon,
    Server,
    free_port,
    make_certificate,
    request,
    run,
    split_store_url,
    tool,
    wait_until_ready,
)
from .kerberos import REALM, Kdc

SUPERUSER = "hdfs"
USER = "alice"  # owns /stores, and has no other rights
NAME_NODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
DATA_NODE = "org.apache.hadoop.hdfs.server.datanode.DataNode"
HA_ADMIN = "org.apache.hadoop.hdfs.tools.DFSHAAdmin"
DFS_ADMIN = "org.apache.hadoop.hdfs.tools.DFSAdmin"
PASSWORD = "dummy-password"

LOGGING = """\
log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
"""


def write_settings(path, settings):
    lines = [
        f"<property><name>{name}</name><value>{escape(str(value))}</value></property>\n"
        for name, value in settings.items()
    ]
    path.write_text(f"<configuration>\n{''.join(lines)}</configuration>\n")


class Hdfs(Server):
    """Keeps its data in folder, and its ports from one start to the next.

    secure turns on TLS and Kerberos. With two NameNodes, the first starts as the active one.
    """

    def __init__(self, folder, secure=False, name_nodes=1):
        self.folder = Path(folder).resolve()
        self.addresses = [f"localhost:{free_port()}" for _ in range(name_nodes)]
        self.scheme = "https" if secure else "http"
        self.env = NO_PROXY | {
            "HADOOP_USER_NAME": USER,
            "VERCD_HDFS_TOKEN": "",
            "VERCD_HDFS_TOKEN_FILE": "",
        }
        self.ca_bundle = self.kdc = None
        self._conf = self.folder / "conf"
        self._active = 0
        self._daemons = {}
        self._identity = {"user.name": SUPERUSER}
        if secure:
            principals = [USER, SUPERUSER, f"{SUPERUSER}/localhost", "HTTP/localhost"]
            self.kdc = Kdc(self.folder / "kdc", principals)
            self.ca_bundle = self._conf / "certificate.pem"
            self.env |= self.kdc.env | {"VERCD_HDFS_CA_BUNDLE": str(self.ca_bundle)}

    @property
    def endpoint(self):
        return f"{self.scheme}://{self.addresses[self._active]}"

    def _cluster_settings(self):
        names = [f"nn{index}" for index in range(len(self.addresses))]
        settings = {}
        for name, address in zip(names, self.addresses):
            suffix = f".test.{name}" if len(names) > 1 else ""
            settings[f"dfs.namenode.rpc-address{suffix}"] = f"localhost:{free_port()}"
            settings[f"dfs.namenode.{self.scheme}-address{suffix}"] = address
            settings[f"dfs.namenode.name.dir{suffix}"] = (self.folder / name).as_uri()
        if len(names) == 1:
            return settings | {"fs.defaultFS": "hdfs://" + settings["dfs.namenode.rpc-address"]}
        (self.folder / "edits").mkdir()
        return settings | {
            "fs.defaultFS": "hdfs://test",
            "dfs.nameservices": "test",
            "dfs.ha.namenodes.test": ",".join(names),
            "dfs.namenode.shared.edits.dir": (self.folder / "edits").as_uri(),
            "dfs.ha.fencing.methods": "shell(true)",
            "dfs.client.failover.proxy.provider.test": "org.apache.hadoop.hdfs.server.namenode.ha"
            ".ConfiguredFailoverProxyProvider",
        }

    def _security_settings(self):
        key, keystore = self._conf / "key.pem", self._conf / "keystore.p12"
        make_certificate(self.ca_bundle, key)
        run(
            ["openssl", "pkcs12", "-export", "-in", self.ca_bundle, "-inkey", key]
            + ["-out", keystore, "-passout", f"pass:{PASSWORD}"]
        )
        store = {"location": keystore, "password": PASSWORD, "type": "pkcs12"}
        write_settings(
            self._conf / "ssl-server.xml", {f"ssl.server.keystore.{k}": v for k, v in store.items()}
        )
        (self._conf / "cookie-secret").write_text(PASSWORD)
        return {
            "hadoop.security.authentication": "kerberos",
            "hadoop.http.authentication.type": "kerberos",
            "hadoop.http.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
            "hadoop.http.authentication.kerberos.keytab": self.kdc.keytab,
            "hadoop.http.authentication.signature.secret.file": self._conf / "cookie-secret",
            "dfs.web.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
            "dfs.web.authentication.kerberos.keytab": self.kdc.keytab,
            "dfs.namenode.kerberos.principal": f"{SUPERUSER}/localhost@{REALM}",
            "dfs.namenode.keytab.file": self.kdc.keytab,
            "dfs.datanode.kerberos.principal": f"{SUPERUSER}/localhost@{REALM}",
            "dfs.datanode.keytab.file": self.kdc.keytab,
            "dfs.block.access.token.enable": "true",
            "dfs.data.transfer.protection": "authentication",
            "dfs.http.policy": "HTTPS_ONLY",
        }

    def _format(self):
        # The daemons insist on folders for their web pages, which the published jars lack.
        for name in ("hdfs", "datanode", "static"):
            (self._conf / "webapps" / name).mkdir(parents=True)
        settings = self._cluster_settings() | {
            "hadoop.tmp.dir": self.folder / "data",
            "hadoop.user.group.static.mapping.overrides": f"{SUPERUSER}=;{USER}=team;bob=team",
            "dfs.datanode.hostname": "localhost",
            "dfs.datanode.address": f"127.0.0.1:{free_port()}",
            "dfs.datanode.ipc.address": f"127.0.0.1:{free_port()}",
            f"dfs.datanode.{self.scheme}.address": f"127.0.0.1:{free_port()}",
            "dfs.replication": 1,
            "dfs.heartbeat.interval": 1,
            "dfs.blocksize": 8 << 20,
            "dfs.namenode.safemode.extension": 0,
            "dfs.namenode.redundancy.considerLoad": "false",
            "dfs.ls.limit": 20,
            "dfs.webhdfs.rest-csrf.enabled": "true",
            "dfs.webhdfs.rest-csrf.browser-useragents-regex": "^vercd.*",
        }
        if self.kdc:
            settings |= self._security_settings()
        write_settings(self._conf / "core-site.xml", settings)
        write_settings(self._conf / "hdfs-site.xml", settings)
        (self._conf / "log4j.properties").write_text(LOGGING)
        run(self._java(NAME_NODE, "-format", "-force", "-nonInteractive"), self._java_env())
        for index in range(1, len(self.addresses)):
            shutil.copytree(self.folder / "nn0", self.folder / f"nn{index}")

    def _java(self, *arguments, node=0):
        command = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        command += ["--add-opens=java.base/java.lang=ALL-UNNAMED", "-XX:-UsePerfData"]
        command += ["-Djava.net.preferIPv4Stack=true", f"-Djava.io.tmpdir={self.folder}"]
        if self.kdc:
            command.append(f"-Djava.security.krb5.conf={self.kdc.config}")
        command += ["-cp", f"{self._conf}:{tool('hadoop', 'lib')}/*", *arguments]
        if arguments[0] == NAME_NODE and len(self.addresses) > 1:
            after = command.index(NAME_NODE) + 1
            command[after:after] = ["-D", f"dfs.ha.namenode.id=nn{node}"]
        return command

    def _java_env(self):
        return {"PATH": os.environ["PATH"], "HADOOP_USER_NAME": SUPERUSER, "LC_ALL": "C.UTF-8"}

    def _launch(self, name, command):
        self._daemons[name] = Daemon(command, self.folder / f"{name}.log", self._java_env())

    def _wait(self, check):
        wait_until_ready(check, list(self._daemons.values()))

    def start(self):
        if self.kdc:
            self.kdc.start()
        if not self._conf.exists():
            self._format()
        for index in range(len(self.addresses)):
            self._launch(f"nn{index}", self._java(NAME_NODE, node=index))
        self._launch("dn", self._java(DATA_NODE))
        if len(self.addresses) > 1:
            self._activate(0)
        if self.kdc:
            self._wait(lambda: self._identity.update(delegation=self.token(SUPERUSER)))
            self._identity.pop("user.name", None)
        self._wait(lambda: self.call("PUT", "stores", "MKDIRS").checked())
        self.call("PUT", "stores", "SETOWNER", owner=USER, group="team").checked()
        self._wait(lambda: self.put("webhdfs://any/ready", b"ready"))

    def stop(self):
        while self._daemons:
            self._daemons.popitem()[1].kill()
        if self.kdc:
            self.kdc.stop()

    def _activate(self, index):
        self._active = index
        self._wait(lambda: self.call("GET", "", "GETHOMEDIRECTORY"))
        command = self._java(HA_ADMIN, "-transitionToActive", "--forceactive", f"nn{index}")
        self._wait(lambda: run(command, self._java_env()))

    def fail_over(self):
        """Kills the active NameNode, and makes the other one active."""
        self._daemons.pop(f"nn{self._active}").kill()
        self._activate(1 - self._active)

    def set_safe_mode(self, is_on):
        run(self._java(DFS_ADMIN, "-safemode", "enter" if is_on else "leave"), self._java_env())

    def _call_with_ticket(self, user, method, query):
        env = os.environ | self.env | {"KRB5CCNAME": f"FILE:{self.folder}/{user}-tickets"}
        run(["kinit", "-k", "-t", self.kdc.keytab, user], env)
        command = ["curl", "-fsS", "--cacert", self.ca_bundle, "--negotiate", "-u:", "-X", method]
        return run([*command, f"{self.endpoint}/webhdfs/v1/?{query}"], env)

    def token(self, user=USER):
        """A new delegation token of a secure cluster."""
        reply = self._call_with_ticket(user, "GET", "op=GETDELEGATIONTOKEN")
        return json.loads(reply)["Token"]["urlString"]

    def cancel_token(self, token):
        self._call_with_ticket(USER, "PUT", f"op=CANCELDELEGATIONTOKEN&token={token}")

    def url(self, name):
        scheme = "swebhdfs" if self.kdc else "webhdfs"
        return f"{scheme}://{','.join(self.addresses)}/stores/{name}"

    def via(self, address):
        """The env and the url function of clients that go through a relay at address."""
        return dict(self.env), lambda name: f"webhdfs://{address}/stores/{name}"

    def call(self, method, path, op, body=b"", **parameters):
        """A request as the superuser, or as `user.name`, which follows a redirect."""
        query = urlencode({"op": op} | self._identity | parameters, quote_via=quote)
        url = f"{self.endpoint}/webhdfs/v1/{quote(path)}?{query}"
        reply = request(method, url, ca_bundle=self.ca_bundle)
        if reply.status == 307:
            reply = request(method, reply.headers["location"], body, ca_bundle=self.ca_bundle)
        return reply

    def put(self, url, data):
        path = split_store_url(url)[1]
        owner = {"user.name": USER} if path.startswith("stores/") and not self.kdc else {}
        self.call("PUT", path, "CREATE", data, overwrite="true", **owner).checked()

    def get(self, url):
        """Raises FileNotFoundError if there is no such file."""
        return self.call("GET", split_store_url(url)[1], "OPEN").checked().body

    def delete(self, url):
        self.call("DELETE", split_store_url(url)[1], "DELETE", recursive="true").checked()

    def list(self, url):
        """The sorted paths of the files below url, relative to it, temporary ones included."""
        return sorted(self._walk(split_store_url(url)[1].rstrip("/"), ""))

    def _walk(self, path, prefix):
        reply = self.call("GET", path, "LISTSTATUS")
        if reply.status == 404:
            return
        for entry in json.loads(reply.checked().body)["FileStatuses"]["FileStatus"]:
            name = entry["pathSuffix"]
            if entry["type"] == "DIRECTORY":
                yield from self._walk(f"{path}/{name}", f"{prefix}{name}/")
            elif name:
                yield prefix + name
