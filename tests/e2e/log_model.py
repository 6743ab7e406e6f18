"""What the commands promise, in as few rules as can say it, for test_random_histories.py."""

from dataclasses import dataclass, field

FAILS_TO_BUILD, FAILS_VALIDATION = "broken", "poor"


class Refused(Exception):
    pass


def require(condition):
    if not condition:
        raise Refused


@dataclass(eq=False)
class Version:
    artifact: str
    number: tuple  # (N,), or (MAJOR, MINOR) for a release
    value: object  # a source's files, or a recipe's param
    input: "Version" = None
    experiment: bool = False
    state: str = "registered"
    validation: str = "none"
    lifecycle: str = "active"
    tags: set = field(default_factory=set)
    follows: str = None  # the link that its input was named by

    @property
    def is_release(self):
        return len(self.number) == 2

    @property
    def ref(self):
        return f"{self.artifact}/{'' if self.is_release else 'v'}{'.'.join(map(str, self.number))}"

    @property
    def is_kept(self):
        return self.lifecycle in ("active", "deprecated")

    @property
    def lineage(self):
        return [self, *(self.input.lineage if self.input else [])]

    @property
    def files(self):
        """Each recipe passes its input's files on, and adds a line to one."""
        if self.input is None:
            return self.value
        files = self.input.files
        return files if self.is_release else files | {"trail": files["trail"] + self.line}

    @property
    def line(self):
        return f"{self.value}\n".encode()


class Log:
    def __init__(self):
        self.versions = []

    def of(self, artifact):
        return sorted((v for v in self.versions if v.artifact == artifact), key=lambda v: v.number)

    @property
    def live(self):
        return [v for v in self.versions if v.lifecycle != "deleted"]

    def links(self, artifact):
        active = [v for v in self.of(artifact) if v.lifecycle == "active" and not v.experiment]
        ready = [v for v in active if v.state == "built" and v.validation != "failed"]
        links = {tag: v for v in self.of(artifact) for tag in v.tags}
        if active:
            links["latest"] = active[-1]
        if ready and not ready[-1].is_release:
            links["ready"] = ready[-1]
        return links

    def find(self, ref):
        artifact, _, selector = ref.rpartition("/")
        found = ({v.ref: v for v in self.live}).get(ref) or self.links(artifact).get(selector)
        require(found)
        return found

    def record(self, artifact, value, input=None, experiment=False, follows=None):
        same = [v for v in self.of(artifact) if (v.value, v.input) == (value, input)]
        if (latest := self.links(artifact).get("latest")) in same and latest.follows == follows:
            return latest
        if experiment and same and same[-1].is_kept and same[-1].follows == follows:
            return same[-1]
        number = (len(self.of(artifact)) + 1,)
        state = "registered" if input else "built"
        self.versions.append(Version(artifact, number, value, input, experiment, state))
        self.versions[-1].follows = follows
        return self.versions[-1]

    def register(self, artifact, value, ref, experiment):
        input = self.find(ref)
        require(input.is_kept)
        follows = None if ref == input.ref else ref
        return self.record(artifact, value, input, experiment or input.experiment, follows)

    def build(self, version):
        require(version.is_kept)
        if version.state != "built":
            self.build(version.input)
            version.state = "failed" if version.value == FAILS_TO_BUILD else "built"
        require(version.state == "built")

    def validate(self, version):
        self.build(version)
        version.validation = "failed" if version.value == FAILS_VALIDATION else "passed"
        require(version.validation == "passed")

    def promote(self, model, name, number):
        artifact, number = f"production/{name}", tuple(map(int, number.split(".")))
        if any((release.number, release.input) == (number, model) for release in self.of(artifact)):
            return
        require(model.artifact.startswith("models/") and model.lifecycle == "active")
        require(model.validation == "passed")
        require(number not in [release.number for release in self.of(artifact)])
        self.versions.append(Version(artifact, number, None, model, False, "built", "passed"))

    def tag(self, version, tag, *remove):
        require(not remove or tag in version.tags)
        for other in self.of(version.artifact):
            other.tags.discard(tag)
        if not remove:
            version.tags.add(tag)

    def deprecate(self, version, *undo):
        require(version.is_kept)
        version.lifecycle = "active" if undo else "deprecated"

    def check_free(self, version):
        require(not version.tags)
        require(not any(version in v.lineage for v in self.versions if v.is_release))

    def retire(self, version):
        self.check_free(version)
        require(version.state == "built")
        version.lifecycle = "retired"

    def delete(self, version):
        self.check_free(version)
        require(not any(v.input is version for v in self.live))
        version.lifecycle = "deleted"
