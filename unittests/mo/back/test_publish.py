import errno
import os
import signal
import sys

import pytest

from mo.back.publish import Staging
from mo.utils.error import Error

OLD, NEW = {"m.bin": "old", "m.xml": "old"}, {"m.bin": "new", "m.xml": "new"}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


def contents(folder):
    return {path.name: path.read_text() if path.is_file() else None for path in folder.iterdir()}


def anything(path):
    pass


def write(folder, files, before_publishing=lambda: None):
    with Staging(folder, anything) as staging:
        for name, text in files.items():
            staging.open(name).write(text.encode())
        before_publishing()
        return staging.publish()


def in_child(work):
    if not (child := os.fork()):
        try:
            work()
        finally:
            os._exit(getattr(sys.exception(), "code", 0))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def at_rename(patch, count, action):
    replace, calls = os.replace, iter(range(100))

    def replace_after_action(source, target):
        if next(calls) == count:
            action()
        replace(source, target)

    patch.setattr(os, "replace", replace_after_action)


def test_files_appear_on_publishing(tmp_path):
    folder = tmp_path / "a" / "b"
    assert write(folder, OLD) == [str(folder / "m.bin"), str(folder / "m.xml")]
    with Staging(folder, anything) as staging:
        for name in NEW:
            staging.open(name).write(b"new")
        assert sorted(os.listdir(os.path.dirname(staging.path("m.xml")))) == list(NEW)
        assert contents(folder).items() >= OLD.items()
        staging.publish()
    assert contents(folder) == NEW


def test_nothing_is_left_without_publishing(tmp_path):
    with pytest.raises(KeyboardInterrupt), Staging(tmp_path / "a" / "b", anything) as staging:
        staging.open("m.bin").write(b"half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {}


def test_files_reach_the_disk_before_they_appear_and_the_folders_after(tmp_path, monkeypatch):
    folder, synced = tmp_path / "made", []

    def fsync(descriptor):
        status = os.fstat(descriptor)
        synced.append((status.st_ino, status.st_size, (folder / "m.xml").exists()))

    monkeypatch.setattr(os, "fsync", fsync)
    write(folder, NEW)
    assert synced[:2] == [((folder / name).stat().st_ino, len("new"), False) for name in NEW]
    assert [(inode, seen) for inode, _, seen in synced[2:]] == [(x.stat().st_ino, True) for x in (folder, tmp_path)]


@pytest.mark.parametrize("name", ["../m.xml", "", "m" * 300])
def test_bad_names(tmp_path, name):
    with pytest.raises(Error, match="name"):
        write(tmp_path, {name: "new"})
    assert contents(tmp_path) == {}


def test_folder_that_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Error, match="--output_dir"):
        write(tmp_path / "file", NEW)


@posix
@pytest.mark.parametrize("size", [2000, 200_000], ids=["on closing", "on writing"])
def test_no_room(tmp_path, size):
    import resource

    def work():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with pytest.raises(Error, match="disk space"):
            write(tmp_path, {"m.bin": "x" * size, "m.xml": "new"})
        sys.exit(7)

    write(tmp_path, OLD)
    assert in_child(work) == 7
    assert contents(tmp_path) == OLD


@pytest.mark.parametrize("count", range(4))
def test_failed_rename_is_undone(tmp_path, monkeypatch, count):
    def fail():
        raise OSError(errno.EACCES, "Permission denied")

    write(tmp_path, OLD)
    at_rename(monkeypatch, count, fail)
    with pytest.raises(Error, match="Permission denied"):
        write(tmp_path, NEW)
    assert contents(tmp_path) == OLD


def test_interrupt_waits_for_the_renames(tmp_path, monkeypatch):
    write(tmp_path, OLD)
    at_rename(monkeypatch, 2, lambda: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, NEW)
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert contents(tmp_path) == NEW


@posix
def test_termination_cleans_up(tmp_path):
    write(tmp_path, OLD)
    assert in_child(lambda: write(tmp_path, NEW, lambda: signal.raise_signal(signal.SIGTERM))) == 143
    assert contents(tmp_path) == OLD


@posix
@pytest.mark.parametrize(("count", "recovered"), [(None, OLD), (0, OLD), (1, OLD), (2, NEW), (3, NEW)])
def test_kill_mixes_nothing_and_the_next_run_tidies(tmp_path, monkeypatch, count, recovered):
    def kill():
        signal.raise_signal(signal.SIGKILL)

    def work():
        at_rename(monkeypatch, count, kill)
        write(tmp_path, NEW, kill if count is None else lambda: None)

    write(tmp_path, OLD)
    assert in_child(work) == -signal.SIGKILL
    assert not {"old", "new"} <= set(contents(tmp_path).values())
    write(tmp_path, {})
    assert contents(tmp_path) == recovered


def test_a_concurrent_run_is_left_alone(tmp_path):
    write(tmp_path, NEW, lambda: write(tmp_path, OLD))
    assert contents(tmp_path) == NEW
