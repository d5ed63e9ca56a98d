"""Two independent commands of a step run at a time, and share the workers."""

import threading
from types import SimpleNamespace

import pytest

from srekit.errors import SrekitError
from srekit.plan.commands import Command
from srekit.recipe import Recipe


def make_all(commands, make, workers):
    recipe = SimpleNamespace(_make=make, cache=SimpleNamespace(launcher=SimpleNamespace(workers=workers)))
    return list(Recipe._make_all(recipe, commands))


def command(name, *needs):
    return Command("07_backend", [name], name, needs)


def test_independent_commands_meet_and_one_that_needs_another_waits():
    women, men = command("f"), command("m")
    meeting = threading.Barrier(2, timeout=30)
    done = []

    def make(own):
        assert all(needed in done for needed in own.needs)
        meeting.wait()
        done.append(own)
        return own.output

    commands = [women, command("f-refitted", women), men, command("m-refitted", men)]
    assert make_all(commands, make, ["a worker"]) == ["f", "m", "f-refitted", "m-refitted"]


def test_without_workers_the_commands_run_in_turn_where_a_signal_reaches_them():
    threads = make_all([command("f"), command("m")], lambda _: threading.current_thread(), [])
    assert threads == [threading.main_thread()] * 2


def test_the_first_commands_error_is_shown_whichever_fails_sooner():
    second_failed = threading.Event()

    def make(own):
        if own.output == "m":
            second_failed.set()
        assert second_failed.wait(30)
        raise SrekitError(own.output)

    with pytest.raises(SrekitError, match=r"^f$"):
        make_all([command("f"), command("m")], make, ["a worker"])
