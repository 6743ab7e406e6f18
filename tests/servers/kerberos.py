"""A real MIT Kerberos KDC with a realm of its own."""

import os
from pathlib import Path

from .common import Daemon, Server, free_port, run, wait_until_ready

REALM = "VERCD.TEST"

CONFIG = """\
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1

[realms]
{realm} = {{
    kdc = 127.0.0.1:{port}
    kdc_listen = 127.0.0.1:{port}
    kdc_tcp_listen = 127.0.0.1:{port}
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
}}

[logging]
kdc = STDERR
"""


class Kdc(Server):
    """Puts every principal into one keytab. env holds a ticket for the first of them."""

    def __init__(self, folder, principals):
        self.folder = Path(folder).resolve()
        self.principals = principals
        self.config = self.folder / "krb5.conf"
        self.keytab = self.folder / "keytab"
        self.env = {"KRB5_CONFIG": str(self.config), "KRB5CCNAME": f"FILE:{self.folder}/tickets"}
        self._daemon = None

    def start(self):
        env = self.env | {
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "KRB5_KDC_PROFILE": str(self.config),
        }
        if not self.keytab.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            self.config.write_text(CONFIG.format(realm=REALM, port=free_port(), folder=self.folder))
            run(["kdb5_util", "create", "-s", "-P", "dummy-password"], env)
            for principal in self.principals:
                run(["kadmin.local", "addprinc", "-randkey", principal], env)
            run(["kadmin.local", "ktadd", "-k", self.keytab, *self.principals], env)
        self._daemon = Daemon(["krb5kdc", "-n"], self.folder / "kdc.log", env)
        log_in = ["kinit", "-k", "-t", self.keytab, self.principals[0]]
        wait_until_ready(lambda: run(log_in, env), [self._daemon])

    def stop(self):
        if self._daemon:
            self._daemon.kill()
