"""The package's commands, on games that are written in Python."""

import json
import shutil
import signal
import subprocess

import pytest
from package_rig import (
    BRIEF_FLAGS,
    EXAMPLES,
    NIM,
    SCRIPTS,
    marked_environment,
    nim_with,
    processes_marked,
    spar,
    status_of,
)
from rig import free_port, get, running, until, wait_for, working


@pytest.fixture
def project(tmp_path):
    """A folder with rules.py, and a brief run of its Nim."""
    folder = tmp_path / "games, old: mine"
    folder.mkdir()
    (folder / "rules.py").write_text(NIM + "    def action_to_string(self, action): return f'Take {action + 1}'\n")
    spar("train", "--game", "rules.py:Nim", "--run", "run", *BRIEF_FLAGS, cwd=folder)
    return folder


def test_a_run_remembers_its_game_for_every_command(project, tmp_path):
    run = project / "run"
    assert status_of(run)["game"] == "python:Nim"
    assert json.loads(spar("match", run, "random", "--pairs=2", "--sims=4", "--json").stdout)["games"] == 4
    answer = spar("engine", run, "--protocol=json", input='{"moves": ["take-3", "take-1"]}\n').stdout
    assert json.loads(answer)["move"] in ("take-1", "take-2", "take-3")
    spar("backup", "--run", run, "--output", tmp_path / "copy")
    assert spar("check", "--run", tmp_path / "copy").stdout.startswith("whole")
    spar("fork", run, "--run", tmp_path / "fork")
    spar("train", "--run", tmp_path / "fork", *BRIEF_FLAGS)

    moved = shutil.move(project, tmp_path / "moved")
    spar("train", "--run", moved / "run", *BRIEF_FLAGS, "--set=stop.steps=60")
    assert status_of(moved / "run")["step"] == 60
    (moved / "rules.py").rename(moved / "renamed.py")
    assert "which is gone" in spar("match", moved / "run", "random", code=1).stderr
    spar("match", moved / "run", "random", "--pairs=1", "--game", moved / "renamed.py:Nim")


def test_games_are_exported_analysed_and_imported_by_the_names_of_their_moves(project):
    spar("games", "export", "--run=run", "--to=csv", "-o", "games.csv", cwd=project)
    transcripts = spar("games", "convert", "games.csv", "--game=rules.py:Nim", cwd=project).stdout
    assert transcripts.startswith("take-") and len(transcripts.splitlines()) == status_of(project / "run")["games"]
    assert "the game is over" in spar("analyze", "run", "games.csv", "--number=1", "--sims=2", cwd=project).stdout
    assert "imported" in spar("games", "import", "games.csv", "--run=other", "--game=rules.py:Nim", cwd=project).stdout
    assert "spar wins" in spar("play", project / "other", "--watch", "--sims=2").stdout


def test_a_changed_encoding_is_refused_with_the_difference_and_a_changed_comment_is_not(project):
    rules = project / "rules.py"
    original = rules.read_text()
    resume = ["train", "--run", project / "run", *BRIEF_FLAGS, "--set=stop.steps=60"]
    for old, new, difference in [
        ("range(22)", "range(23)", "observation() was [22], and is now [23]"),
        ("self.left == n", "self.left == 21 - n", "observation() gives another answer at the start"),
        ("2, 3, 21", "2, 4, 21", "num_actions was 3, and is now 4"),
    ]:
        rules.write_text(original.replace(old, new))
        assert difference in spar(*resume, code=2).stderr
        assert difference in spar(*resume, "--game", f"{rules}:Nim", code=2).stderr
    rules.write_text("# A comment.\n" + original.replace("self.turn", "self.mover"))
    spar(*resume)
    assert status_of(project / "run")["step"] == 60


def test_neither_a_model_file_nor_a_server_leads_to_code(project, tmp_path):
    model = tmp_path / "nim.safetensors"
    spar("export", project / "run", "-o", model)
    (project / "rules.py").write_text("open('ran', 'w')\n" + NIM)
    assert "never travels" in spar("match", model, "random", code=1, cwd=project).stderr
    # A name that is the place of a file, and as long as the true one so that the header stays whole.
    (project / "abc.py").write_text("open('ran', 'w')\n" + NIM)
    forged = tmp_path / "forged.safetensors"
    forged.write_bytes(model.read_bytes().replace(b"python:Nim", b"abc.py:Nim"))
    assert "never travels" in spar("match", forged, "random", code=1, cwd=project).stderr

    address = f"127.0.0.1:{free_port()}"
    with running(
        SCRIPTS / "spar-server", "--run", project / "run", "--listen", address, "--set=stop.steps=0", cwd=tmp_path
    ):
        until(f"http://{address}", "the server")
        refusal = spar("--server", address, program="spar-selfplay", code=1, cwd=project)
    assert "never travels" in refusal.stderr and not (project / "ran").exists()
    spar("match", model, "random", "--pairs=1", "--game", "rules.py:Nim", cwd=project)


STAGES = """
[stop]
steps = 30

[[stage]]
name = "small"
game = "pig.py:Pig,goal=10"

[[stage]]
name = "large"
game = "pig.py:Pig,goal=20"
"""


def test_stages_remember_the_games_of_those_that_have_not_begun(tmp_path):
    shutil.copy(EXAMPLES / "pig.py", tmp_path)
    (tmp_path / "stages.toml").write_text(STAGES)
    spar("train", "--run=run", "--config=stages.toml", *BRIEF_FLAGS, cwd=tmp_path)
    shutil.rmtree(tmp_path / "run/2-large")
    spar("backup", "--run=run", "--output=copy", cwd=tmp_path)
    spar("train", "--run", tmp_path / "copy", "--listen=127.0.0.1:0")
    assert status_of(tmp_path / "copy/2-large")["game"] == "python:Pig,goal=20"


def test_a_script_that_trains_without_a_guard_can_be_named_as_a_game(tmp_path):
    (tmp_path / "script.py").write_text(NIM + "\nprint('loading')\nsparzero.train(Nim)\nraise SystemExit(3)\n")
    report = spar("match", "random", "mcts:10", "--game", "script.py:Nim", "--pairs=1", "--json", cwd=tmp_path)
    assert json.loads(report.stdout)["games"] == 2 and not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    "flag, message",
    [
        ("missing.py:Nim", "is not a file"),
        ("rules.py", "such as rules.py:Nim"),
        ("rules.py:Nym", "its classes are: Nim"),
        ("rules.py:Nim,size=3", "does not take these options"),
        ("broken.py:Nim", "SyntaxError"),
        ("openspiel:kuhn_poker", "hidden information"),
        ("openspiel:goofspiel", "simultaneous moves"),
        ("openspiel:conect_four", "did you mean connect_four"),
    ],
)
def test_a_game_that_cannot_be_had_is_refused_before_a_run_is_made(tmp_path, flag, message):
    (tmp_path / "rules.py").write_text(NIM)
    (tmp_path / "broken.py").write_text("class Nim(\n")
    assert message in spar("train", "--game", flag, code=2, cwd=tmp_path).stderr
    assert not (tmp_path / "runs").exists()


def test_the_doctor_runs_before_training(tmp_path):
    (tmp_path / "rules.py").write_text(nim_with("def clone(self): return self"))
    assert "new instance" in spar("train", "--game", "rules.py:Variant", code=2, cwd=tmp_path).stderr
    assert not (tmp_path / "runs").exists()


# Each goes wrong only once the file `now` exists, so that the doctor passes it.
FAULTS = {
    "exception": ("raise ValueError('no such stone')", ["ValueError: no such stone", "in apply_action", "The moves"]),
    "endless loop": ("while True: pass", ["did not return within 0.5 seconds", "in apply_action", "The moves"]),
    "blocked": ("__import__('time').sleep(1000)", ["did not return within 0.5 seconds", "The moves"]),
    "crash": ("__import__('ctypes').string_at(0)", ["Segmentation fault", "in apply_action"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_rules_stop_the_run_with_a_report_and_leave_it_whole_and_no_process(tmp_path, fault):
    statement, expected = FAULTS[fault]
    body = f"""
        timeout = 0.5
        def apply_action(self, action):
            super().apply_action(action)
            if self.left == 5 and __import__('os').path.exists('now'):
                {statement}
    """
    (tmp_path / "rules.py").write_text(nim_with(body))
    url = f"http://127.0.0.1:{free_port()}"
    command = [SCRIPTS / "spar", "train", "--game=rules.py:Variant", "--run=run", "--threads=2", f"--listen={url[7:]}"]
    with running(
        *command, cwd=tmp_path, env=marked_environment(tmp_path), stderr=subprocess.PIPE, text=True
    ) as training:
        before = until(url, "training", lambda now: now["generation"] > 0)
        (tmp_path / "now").touch()
        _, log = training.communicate(timeout=60)
    assert training.returncode != 0 and "panicked" not in log
    assert all(part in log for part in expected), log
    wait_for("its processes to end", lambda: not processes_marked(tmp_path), patience=10)
    (tmp_path / "now").unlink()
    assert spar("check", "--run", tmp_path / "run").stdout.startswith("whole")
    assert status_of(tmp_path / "run")["games"] >= before["games"]


def test_rules_run_in_a_process_for_each_core_and_these_end_with_their_parent(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    command = [SCRIPTS / "spar", "train", f"--game={EXAMPLES}/pig.py:Pig,goal=20", "--threads=3", f"--listen={url[7:]}"]
    with running(*command, cwd=tmp_path, env=marked_environment(tmp_path)) as training:
        status = until(url, "three workers", lambda now: len(working(now, "selfplay")) == 3)
        assert status["game"] == "python:Pig,goal=20" and len(processes_marked(tmp_path)) == 4
        assert get(url, "games")
        training.send_signal(signal.SIGKILL)
    wait_for("its processes to end", lambda: not processes_marked(tmp_path), patience=10)
    assert spar("check", "--run", tmp_path / "runs/python-Pig-goal-20").stdout.startswith("whole")


def test_a_game_trains_across_role_processes_and_another_version_is_turned_away(tmp_path):
    (tmp_path / "rules.py").write_text(NIM)
    (tmp_path / "other.py").write_text(NIM.replace("self.left == n", "self.left >= n"))
    address = f"127.0.0.1:{free_port()}"
    joining = ["--server", address, "--game", "rules.py:Nim"]
    server = [SCRIPTS / "spar-server", "--run=run", "--game=rules.py:Nim", "--listen", address]
    with (
        running(*server, cwd=tmp_path),
        running(SCRIPTS / "spar-selfplay", *joining, "--threads=2", cwd=tmp_path),
        running(SCRIPTS / "spar-optimizer", *joining, cwd=tmp_path),
        running(SCRIPTS / "spar-evaluator", *joining, cwd=tmp_path),
    ):
        until(
            f"http://{address}", "a promotion", lambda now: now["champion"] > 0 and len(working(now, "selfplay")) == 2
        )
        refusal = spar("--server", address, "--game", "other.py:Nim", program="spar-selfplay", code=1, cwd=tmp_path)
        assert "another way" in refusal.stderr
    assert spar("check", "--run", tmp_path / "run").stdout.startswith("whole")


def test_the_doctor_passes_an_example():
    assert "python:ConnectFour conforms" in spar("doctor", "--game", f"{EXAMPLES}/connect_four.py:ConnectFour").stdout
