"""Homes that take turns at random commands on one store agree with a model of the log."""

import os
import random
import shutil
from contextlib import suppress

from building import spec
from chance import seeds
from harness import eventually, write_tree
from log_model import FAILS_TO_BUILD, FAILS_VALIDATION, Log, Refused

STEPS = 100
INPUTS = {"datasets/d": "sources/s", "models/m": "datasets/d"}
TAGS = ["red", "blue"]
RUN = f"""test "$VERCD_PARAM_P" != {FAILS_TO_BUILD}
for path in "$VERCD_IN_X"/file*; do ln -s "$path" "$VERCD_OUT"; done
(cat "$VERCD_IN_X/trail"; echo "$VERCD_PARAM_P") > "$VERCD_OUT/trail"
"""
VALIDATE = f'test "$VERCD_PARAM_P" != {FAILS_VALIDATION}'


class History:
    def __init__(self, rng, homes, project, folder):
        self.rng, self.homes, self.project, self.folder = rng, homes, project, folder
        self.log = Log()
        # Versions share some of these, so packs end up partly dead.
        self.contents = [rng.randbytes(rng.randrange(200_000)) for _ in range(6)]

    def expect(self, change, *command):
        """Runs a command on any home. It must be refused just if the model refuses the change."""
        try:
            result, status = change(), 0
        except Refused:
            result, status = None, 1
        home = self.rng.choice(self.homes)
        print(home.folder.name, *command, "(refused)" * status)
        return result, home.run(*command, status=status, cwd=self.project.folder).stdout

    def any_ref(self, *artifacts):
        """Mostly a version, and that mostly a recent one; else a link, which may not exist."""
        versions = [v for v in self.log.versions if not artifacts or v.artifact in artifacts]
        if versions and self.rng.random() < 0.8:
            return self.rng.choice(versions[self.rng.choice([0, -3]) :]).ref
        artifact = self.rng.choice(artifacts or [*INPUTS, "sources/s"])
        return f"{artifact}/{self.rng.choice(['latest', 'latest', 'ready', *TAGS])}"

    def any_version(self):
        return self.rng.choice(self.log.versions[self.rng.choice([0, -3]) :])

    def on_version(self, command, *more, ref=None, flags=()):
        ref = ref or self.any_ref()

        def change():
            getattr(self.log, command)(self.log.find(ref), *more)

        self.expect(change, command, ref, *more, *flags)

    def add(self):
        files = {f"file{n}": self.rng.choice(self.contents) for n in range(self.rng.randint(1, 2))}
        files["trail"] = b""
        shutil.rmtree(self.folder, ignore_errors=True)
        write_tree(self.folder, files)
        version, said = self.expect(
            lambda: self.log.record("sources/s", files), "add", "sources/s", self.folder, "--json"
        )
        assert f'"{version.ref}"' in said

    def register(self):
        artifact = self.rng.choice(list(INPUTS))
        bad = [FAILS_TO_BUILD, FAILS_VALIDATION] if artifact == "models/m" else []
        value, input = self.rng.choice(["a", "a", "b", *bad]), self.any_ref(INPUTS[artifact])
        flags = [f"--set={artifact}:p={value}"] if self.rng.random() < 0.2 else []
        keys = {"params": {"p": "unset" if flags else value}, "inputs": {"x": input}}
        self.project.commit(spec({artifact: {"run": RUN, "validate": VALIDATE} | keys}))
        print(keys)
        version, said = self.expect(
            lambda: self.log.register(artifact, value, input, bool(flags)),
            *("register", "--json", *flags),
        )
        assert version is None or f'"{version.ref}"' in said

    def build(self):
        self.on_version("build", ref=self.any_ref(*INPUTS), flags=["--yes"])

    def validate(self):
        """The model leaves out verdicts on what cannot be built, or has lost an input."""
        whole = [v for v in self.log.of("models/m") if all(up.is_kept for up in v.lineage)]
        if refs := [v.ref for v in whole if v.value != FAILS_TO_BUILD]:
            self.on_version("validate", ref=self.rng.choice(refs), flags=["--yes"])

    def promote(self):
        number = self.rng.choice(["1.2", "1.9", "1.10", "2.0"])
        self.on_version("promote", "team/m", number, ref=self.any_ref("models/m"))

    def tag(self):
        tagged = [(v.ref, tag) for v in self.log.live for tag in sorted(v.tags)]
        ref, tag = self.any_ref(*INPUTS, "sources/s"), self.rng.choice(TAGS)
        if tagged and self.rng.random() < 0.3:
            ref, tag = self.rng.choice(tagged)
            self.on_version("tag", self.rng.choice([tag, *TAGS]), "--remove", ref=ref)
        else:
            self.on_version("tag", tag, ref=ref)

    def deprecate(self):
        self.on_version("deprecate", *self.rng.choice([[], ["--undo"]]))

    def retire(self):
        self.on_version("retire", ref=self.any_version().ref)

    def delete(self):
        self.on_version("delete", ref=self.any_version().ref)

    def collect(self):
        self.expect(lambda: None, "gc", "--min-age", "0")

    def step(self):
        weights = {self.add: 3, self.register: 6, self.build: 3, self.validate: 2, self.promote: 2}
        weights |= {self.tag: 2, self.deprecate: 2, self.retire: 1, self.delete: 3, self.collect: 2}
        self.rng.choices(list(weights), list(weights.values()))[0]()

    def check_listing(self, home):
        def expected(version):
            links = {n for n, v in self.log.links(version.artifact).items() if v is version}
            return {key: getattr(version, key) for key in fields} | {"links": links}

        def found(version):
            links = {link for link in ("latest", "ready") if version[link]} | set(version["tags"])
            return {key: version[key] for key in fields} | {"links": links}

        fields = ("state", "validation", "lifecycle", "experiment")
        listed = {version["ref"]: found(version) for version in home.json("ls")["versions"]}
        assert listed == {version.ref: expected(version) for version in self.log.live}

    def check_mount(self, home, versions):
        def read(version):
            with suppress(OSError):
                return {p.name: p.read_bytes() for p in (home.mountpoint / version.ref).iterdir()}

        def read_links(artifact):
            with suppress(FileNotFoundError):
                paths = [p for p in (home.mountpoint / artifact).iterdir() if p.is_symlink()]
                return {path.name: f"{artifact}/{os.readlink(path)}" for path in paths}
            return {}

        for version in versions:
            if not version.is_kept:
                eventually(lambda version=version: read(version) is None)
            elif version.state == "built":
                is_right = read(version) == version.files
                assert is_right, version.ref
        for artifact in {version.artifact for version in versions}:
            links = {name: version.ref for name, version in self.log.links(artifact).items()}
            eventually(lambda artifact=artifact, links=links: read_links(artifact) == links)


@seeds(1)
def test_every_home_agrees_with_the_model(seed, make_home, make_project, tmp_path):
    def join():
        home = make_home(VERCD_STORE=str(tmp_path / "store"))
        home.mount("--no-build")
        return home

    rng = random.Random(seed)
    history = History(rng, [join() for _ in range(3)], make_project(""), tmp_path / "source")
    history.add()
    for _ in range(STEPS):
        history.step()
        witness = rng.choice(history.homes)
        history.check_listing(witness)
        history.check_mount(witness, [rng.choice(history.log.versions)])

    history.collect()
    # A newcomer replays the whole log, and has nothing in its page cache.
    for home in [*history.homes, join()]:
        history.check_listing(home)
        history.check_mount(home, history.log.versions)
    home.run("verify")
