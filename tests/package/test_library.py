"""`sparzero` as a library: training, agents, matches and a run's data."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import sys

import nbclient
import nbformat
import numpy as np
import pyspiel
import pytest
import sparzero
from package_rig import BRIEF, EXAMPLES, LEARNING, NIM, define, marked_environment, nim_with, processes_marked
from rig import ROOT, get, run, running, wait_for

Nim = define(NIM, "Nim")


@pytest.fixture(scope="module")
def nim(tmp_path_factory):
    settings = LEARNING | {"stop": {"steps": 1500}}
    return sparzero.train(Nim, run=tmp_path_factory.mktemp("nim") / "run", settings=settings)


def nim_at(left):
    position = Nim()
    position.left = left
    return position


def perfect(position):
    """Leaves a multiple of four where it can."""
    return max(position.left % 4, 1) - 1


def test_the_network_alone_learns_the_solution_of_nim(nim):
    agent = nim.agent(sims=0, generation=nim.status().generation)
    won = [left for left in range(1, 22) if left % 4]
    assert [agent.act(nim_at(left)) for left in won] == [perfect(nim_at(left)) for left in won]


def test_an_analysis_gives_each_players_return_and_leaves_the_position_alone(nim):
    position = nim_at(6)
    position.turn = 1
    analysis = nim.agent(sims=200).analyze(position)
    assert analysis.action == next(iter(analysis.policy)) == 1
    assert analysis.returns[1] > 0.8 and analysis.returns[0] == -analysis.returns[1]
    assert sum(analysis.policy.values()) == pytest.approx(1) and sum(analysis.priors.values()) == pytest.approx(
        1, abs=0.01
    )
    assert vars(position) == {"left": 6, "turn": 1}


def test_a_run_is_loaded_with_its_class_or_with_the_one_that_it_remembers(nim):
    for agent in (sparzero.load(nim.path, game=Nim), sparzero.load(nim.path), sparzero.Run(nim.path).agent()):
        assert agent.act(nim_at(7)) == agent.act([2, 2, 2, 2, "1"]) == 2
        assert agent.new_game().left == 21
    with pytest.raises(sparzero.SparError, match="has changed since"):
        sparzero.load(nim.path, game=define(NIM.replace("left == n", "left > n"), "Nim"))
    with pytest.raises(sparzero.SparError, match="python:Variant"):
        sparzero.load(nim.path, game=define(nim_with("pass"), "Variant"))


def test_a_position_that_cannot_be_searched_is_refused(nim):
    for position, message in [
        (nim_at(0), "no player is to move"),
        ([7], "7 is not a legal"),
        (3, "an instance of Nim"),
    ]:
        with pytest.raises(sparzero.SparError, match=message):
            nim.agent().act(position)


def test_a_match_against_functions_and_baselines(nim):
    assert sparzero.match(nim.agent(), perfect, pairs=10).score == 0.5
    result = sparzero.match(nim.agent(), "random", pairs=20)
    assert result.wins + result.losses == 40 and result.interval[0] > 0.6 and result.means[0] == -result.means[1] > 0
    with pytest.raises(sparzero.CodeError, match="ZeroDivisionError"):
        sparzero.match(lambda position: 1 // 0, "random", game=Nim)
    with pytest.raises(sparzero.CodeError, match="chose 5"):
        sparzero.match(lambda position: 5, "random", game=Nim)
    with pytest.raises(sparzero.SparError, match="for 2 players, not 1"):
        sparzero.match(nim.agent())


def test_a_runs_games_and_curves_are_arrays_and_its_rating_is_plotted(nim):
    games = nim.games(positions=500)
    assert games["flags"].shape[1:] == (22,) and len(games["flags"]) >= 400
    left = games["flags"].argmax(axis=1)
    assert (games["legal"].sum(axis=1) == np.minimum(left, 3)).all()
    rating = nim.curves()["rating/elo"]
    assert rating.values[-1] == pytest.approx(nim.status().elo) and rating.values[-1] > 200
    assert list(nim.plot().lines[0].get_ydata()) == list(rating.values)


def test_training_in_the_background_reports_stops_and_resumes(tmp_path):
    seen = []
    training = sparzero.train(Nim, run=tmp_path, background=True, callbacks=[lambda _, status: seen.append(status)])
    assert training.is_training and get(training.url)["game"] == "python:Nim" and not training.wait(0)
    wait_for("a step", lambda: seen and seen[-1].steps)
    training.stop()
    assert training.wait() and training.url is None
    steps = training.status().steps
    assert seen[-1].steps == steps

    def stop_once_it_has_gone_on(run, status):
        if status.steps > steps:
            run.stop()

    assert sparzero.train(run=tmp_path, callbacks=[stop_once_it_has_gone_on]).status().steps > steps


def test_an_exception_in_a_callback_stops_training(tmp_path):
    training = sparzero.train(Nim, run=tmp_path, background=True, callbacks=[lambda *_: 1 // 0])
    with pytest.raises(ZeroDivisionError):
        training.wait()
    assert not training.is_training


@pytest.mark.parametrize("background", [False, True])
def test_a_wrong_setting_or_a_slip_is_raised(tmp_path, background):
    with pytest.raises(sparzero.TrainingError, match='did you mean "selfplay.simulations"'):
        sparzero.train(Nim, run=tmp_path, settings={"selfplay.simulatons": 3}, background=background)
    with pytest.raises(sparzero.TrainingError, match="KeyError"):
        sparzero.train(
            define(nim_with("def returns(self): return {}[0]"), "Variant"), run=tmp_path, background=background
        )


def test_rules_that_are_stuck_outside_python_are_raised_with_their_moves(tmp_path):
    body = """
        timeout = 0.5
        def is_terminal(self):
            import sys, time
            if "spar-selfplay-process" in sys.argv and self.left < 10: time.sleep(1000)
            return self.left == 0
    """
    with pytest.raises(sparzero.TrainingError, match="did not return within 0.5 seconds.*\\nThe moves"):
        sparzero.train(define(nim_with(body), "Variant"), run=tmp_path, threads=2)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_saves_and_returns_and_a_killed_script_leaves_no_process(tmp_path, ending):
    report = "lambda run, status: status.steps and open('trained', 'w')"
    (tmp_path / "script.py").write_text(f"{NIM}\nprint(sparzero.train(Nim, callbacks=[{report}]).status().steps)")
    options = {"cwd": tmp_path, "env": marked_environment(tmp_path), "stdout": subprocess.PIPE}
    # A shell's background jobs inherit an ignored SIGINT.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with running(sys.executable, "script.py", **options) as script:
        wait_for("training", (tmp_path / "trained").exists)
        script.send_signal(ending)
        printed, _ = script.communicate(timeout=60)
    wait_for("its processes to end", lambda: not processes_marked(tmp_path), patience=30)
    steps = sparzero.Run(tmp_path / "runs/python-Nim").status().steps
    assert steps > 0
    if ending == signal.SIGINT:
        assert script.returncode == 0 and int(printed) == steps


RACE = """
import numpy as np
import sparzero

class Race(sparzero.Game):
    # Each player takes a sure point, or tosses a coin for four. Only the coin is worth it.
    num_actions, max_moves, has_points = 2, 60, True
    def __init__(self, players=1):
        self.num_players, self.points, self.turn, self.tossing = players, [0] * players, 0, False
    def current_player(self): return sparzero.CHANCE if self.tossing else self.turn % self.num_players
    def legal_actions(self): return (0, 1)
    def chance_outcomes(self): return [(0, 0.5), (4, 0.5)]
    def afterstate_player(self): return self.turn % self.num_players
    def apply_action(self, action):
        if action == 1 and not self.tossing:
            self.tossing = True
            return
        self.points[self.turn % self.num_players] += action if self.tossing else 1
        self.turn, self.tossing = self.turn + 1, False
    def is_terminal(self): return self.turn == 3 * self.num_players
    def returns(self): return self.points
    def observation(self): return np.array([self.turn / 15, self.tossing])

class BatchedRace(sparzero.BatchedGame):
    num_actions, max_moves, has_points = 2, 60, True
    def __init__(self, n, players=1):
        self.num_players, self.rows = players, np.arange(n)
        self.points, self.turn, self.tossing = np.zeros((n, players)), np.zeros(n, int), np.zeros(n, bool)
    def current_player(self): return np.where(self.tossing, sparzero.CHANCE, self.turn % self.num_players)
    def legal_actions(self): return np.ones((len(self.rows), 2), bool)
    def chance_outcomes(self): return np.tile([0.5, 0, 0, 0, 0.5], (len(self.rows), 1))
    def apply_action(self, actions):
        self.points[self.rows, self.turn % self.num_players] += np.where(self.tossing, actions, actions == 0)
        self.tossing = ~self.tossing & (actions == 1)
        self.turn += ~self.tossing
    def is_terminal(self): return self.turn == 3 * self.num_players
    def returns(self): return self.points
    def observation(self): return self.turn[:, None] / 15
"""


@pytest.mark.parametrize("name, players", [("Race", 1), ("Race", 5), ("BatchedRace", 3)])
def test_games_with_chance_points_and_any_number_of_players_are_learned(tmp_path, name, players):
    settings = LEARNING | BRIEF | {"stop.steps": 400}
    trained = sparzero.train(define(RACE, name), options={"players": players}, run=tmp_path, settings=settings)
    agent = trained.agent(sims=0, generation=trained.status().generation)
    assert agent.act(agent.new_game()) == 1
    assert agent.analyze([], sims=50).returns == pytest.approx([6] * players, abs=1.5)


def test_a_built_in_game_is_played_by_the_names_of_its_moves(tmp_path):
    agent = sparzero.train("tictactoe", run=tmp_path, settings=BRIEF).agent()
    assert agent.new_game().action_to_string(agent.act(["a1", "a2", "b1", "b2"])) == "c1"
    assert sparzero.match(agent, lambda position: position.legal_actions()[0], pairs=5).score > 0.5


def test_an_open_spiel_game_gives_a_bot_and_meets_open_spiels_own(tmp_path):
    game = pyspiel.load_game("mnk(m=4,n=3,k=3)")
    trained = sparzero.train(game, run=tmp_path, settings=BRIEF)
    assert trained.status().details["game"] == "openspiel:mnk,k=3,m=4,n=3"
    agent = sparzero.load(tmp_path, sims=1000)
    # The first player wins this game.
    bots = [agent.as_bot(), pyspiel.make_uniform_random_bot(1, 0)]
    assert pyspiel.evaluate_bots(game.new_initial_state(), bots, 0) == [1, -1]
    assert sparzero.match("openspiel-mcts:200", "random", game=game, pairs=20).interval[0] > 0.5


def test_an_open_spiel_game_is_encoded_with_its_uniform_planes_as_scalars_and_a_flag_for_the_mover(tmp_path):
    game = pyspiel.load_game("quoridor(board_size=3,wall_count=2)")
    arrays = sparzero.train(game, run=tmp_path, settings=BRIEF | {"selfplay.opening_moves": 0}).games()
    start = np.reshape(game.new_initial_state().observation_tensor(), game.observation_tensor_shape())
    assert (arrays["planes"][0] == start[:3]).all()
    assert arrays["scalars"][0] == pytest.approx([1 + np.log(2)] * 2, abs=0.01)
    assert (arrays["flags"].argmax(axis=1) == arrays["seat"]).all()


def test_an_open_spiel_game_has_one_name_however_it_is_written():
    names = ["openspiel:pig(players=3, winscore=100)", "openspiel:pig,players=3"]
    assert {sparzero.check(name, seconds=0).split()[0] for name in names} == {"openspiel:pig,players=3"}
    assert "conforms" in sparzero.check("openspiel:misere(game=connect_four(rows=5,columns=6))", seconds=0.1)


def until_rated(code):
    """The code with training that ends once a champion has been rated, however fast the machine is."""
    stop = "lambda run, status: status.champion and status.elo is not None and run.stop()"
    return re.sub(r'time="\w+"', f'time="10m", callbacks=[{stop}]', code)


def test_a_terminal_shows_a_bar_that_is_redrawn_within_its_width(tmp_path):
    (tmp_path / "script.py").write_text(until_rated(f'{NIM}\nsparzero.train(Nim, time="1m")'))
    screen, terminal = pty.openpty()
    with running(sys.executable, "script.py", cwd=tmp_path, env=os.environ | {"COLUMNS": "50"}, stderr=terminal):
        os.close(terminal)
        shown = b""
        # Reading fails once the script has ended.
        with contextlib.suppress(OSError):
            while True:
                shown += os.read(screen, 1024)
    bars = re.findall(r"\r(\[[#-]{20}\] \d+:\d\d left [^\r]*)", shown.decode())
    assert bars and max(map(len, bars)) < 50, shown
    assert shown.rstrip().endswith(b"Elo")


def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(EXAMPLES / "nim.ipynb", as_version=4)
    for cell in notebook.cells:
        cell.source = until_rated(cell.source)
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any(" left | " in output.get("text", "") for output in outputs)
    assert any("image/png" in output.get("data", {}) for output in outputs)


def code_of(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python-tutorial.md"])
def test_a_pages_code_runs_as_one_script(tmp_path, page):
    script = until_rated("\n".join(code_of(page))).replace("pairs=1000", "pairs=5")
    (tmp_path / "page.py").write_text(script)
    assert run(sys.executable, "page.py", cwd=tmp_path)
    assert sparzero.Run(next((tmp_path / "runs").iterdir())).status().champion > 0


def test_the_tutorials_game_is_the_example():
    assert code_of("docs/python-tutorial.md")[0] in (EXAMPLES / "pig.py").read_text()
