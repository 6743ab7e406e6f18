"""`make install`, and what it installs. `make test-package` tries the same in new Debian roots."""

import re
import tomllib

import pytest
from harness import VERCD, run
from servers.common import REPOSITORY

pytestmark = pytest.mark.sanitizer("none")


def make(env, *words, **options):
    """With the program that is there, however it was built."""
    place = [f"BUILD={VERCD.parent}", f"--old-file={VERCD}"]
    return run("make", "-C", REPOSITORY, *place, *words, env=env, **options)


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_uninstall_removes_all_that_install_wrote_and_nothing_else(env, tmp_path):
    stage = tmp_path / "the stage"
    make(env, "install", f"DESTDIR={stage}", "PREFIX=/opt/v")
    assert all(name.startswith("opt/v/") for name in files_below(stage))
    for name in ("sbin/vercd-setup", "sbin/mount.fuse.vercd", "lib/systemd/user/vercd.service"):
        text = (stage / "opt/v" / name).read_text()
        assert "/opt/v/bin/vercd" in text and str(stage) not in text
    (stage / "opt/v/bin/another").touch()
    make(env, "uninstall", f"DESTDIR={stage}", "PREFIX=/opt/v")
    assert files_below(stage) == {"opt/v/bin/another"}
    assert "absolute" in make(env, "install", f"DESTDIR={stage}", "PREFIX=here", status=2).stderr


def test_man_page_has_every_command_and_option_and_no_fault(home):
    source = (REPOSITORY / "packaging/vercd.1.in").read_text()
    roff = home.run("--manual", input=source).stdout
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n", input=roff)
    assert page.stderr == ""
    for command in home.run("--complete", "").stdout.split():
        usage, _, example = home.run(command, "--help").stdout.partition("Example:")
        assert all(line.strip() in page.stdout for line in example.splitlines())
        assert all(flag in page.stdout for flag in re.findall(r"--[\w-]+", usage))


def test_program_has_the_python_packages_version(home):
    package = tomllib.loads((REPOSITORY / "python/pyproject.toml").read_text())
    assert home.run("--version").stdout == f"vercd {package['project']['version']}\n"


def test_program_is_hardened():
    elf = run("readelf", "--wide", "--dynamic", "--segments", "--dyn-syms", VERCD).stdout
    assert re.search(r"FLAGS_1.* NOW PIE", elf)
    assert re.search(r"GNU_STACK.* RW ", elf)
    assert "GNU_RELRO" in elf and "__stack_chk_fail" in elf


@pytest.mark.parametrize(
    ("flags", "is_fortified"),
    [("-O2 -g", True), ("-g", True), ("-O0", False), ("-O1 -fsanitize=address", False)],
)
def test_hardening_survives_a_users_cflags(env, tmp_path, flags, is_fortified):
    make(env, f"BUILD={tmp_path}", f"CFLAGS={flags} -Werror", tmp_path / "cli/menu.o")
    assert ("__fprintf_chk" in run("nm", tmp_path / "cli/menu.o").stdout) == is_fortified
    plan = make(env, "-n", f"BUILD={tmp_path}", f"CFLAGS={flags}", tmp_path / "cli/ls.o")
    assert "-fstack-protector-strong" in plan.stdout
