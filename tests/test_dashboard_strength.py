"""What the dashboard says of strength: the outlook, the charts of progress, the gate's badges and the upsets."""

import math
import re
import shutil
from contextlib import contextmanager

import pytest
from browsing import SIZES, check_fit, press, serving, visit
from playwright.sync_api import expect
from rig import BIN, free_port, get, post, run, running, until

MARKUP = "<img src=x onerror=alert(1)>"
WEEK = 7 * 86400
# The first player wins.
UPSET = "a1 a2 b1 b2 c1"
# A canvas has no text to look up, so this keeps what each one has written since it was last cleared.
RECORD_LABELS = """
const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
Object.assign(CanvasRenderingContext2D.prototype, {
  clearRect(...box) { this.canvas.labels = []; clearRect.apply(this, box); },
  fillText(text, ...place) { this.canvas.labels.push(text); fillText.call(this, text, ...place); },
});
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strength") / "run"
    quick = ["--set=stop.steps=20", "--set=ladder.pairs=2", "--set=gate.max_pairs=2", "--threads=1"]
    run(BIN / "spar", "train", "--run", folder, "--listen=127.0.0.1:0", "--game=tictactoe", *quick)
    return folder


@pytest.fixture(scope="module")
def url(trained):
    with serving("dashboard", trained) as address:
        yield address


def estimate(value, margin):
    return {"value": value, "low": value - margin, "high": value + margin}


def answers_for(url, times):
    """The answers of a run whose champions were published at `times`, and gained 50 Elo with each doubling."""
    ratings = [1000 + 50 * math.log2(max(time, 1)) for time in times]
    since = max(0, len(times) - 3)
    has_gain = len(times) > 1
    champions = [
        {
            "model": {"generation": index},
            "seconds": time,
            "elo": estimate(rating, 400),
            "lead": estimate(rating - ratings[since], 15 * abs(index - since) ** 0.5) if has_gain else None,
        }
        for index, (time, rating) in enumerate(zip(times, ratings, strict=True))
    ]
    gain = {"since": since, "since_seconds": times[since], "total": estimate(100, 21), "per_doubling": estimate(50, 11)}
    status = get(url) | {"seconds": times[-1] + 90}
    status["strength"] |= {
        "generation": len(times) - 1,
        "seconds": times[-1],
        "elo": champions[-1]["elo"],
        "margin_among_runs": 40,
        "gain": gain if has_gain else None,
        "upsets": [],
    }
    opponents = [{"name": "random", "elo": estimate(0, 0)}, {"name": "near", "elo": estimate(ratings[-1] - 30, 9)}]
    gains = {"gain/per_doubling": 50, "gain/low": 39, "gain/high": 61} if has_gain else {}
    series = {name: {"seconds": times[1:], "values": [value] * len(times[1:])} for name, value in gains.items()}
    ladder = {"generations": champions, "opponents": opponents, "encounters": [], "upset_games": []}
    return {"status": status, "ladder": ladder, "history": {"series": series}, "events": []}


@contextmanager
def showing(browser, url, answers, view="overview", size="desktop"):
    """The page, with `answers` in place of the server's, by route."""

    def answer(route):
        name = re.search(r"api/v1/([^?]*)", route.request.url)[1]
        return route.fulfill(json=answers[name]) if name in answers else route.continue_()

    with visit(browser, f"{url}/#{view}", size) as page:
        page.add_init_script(RECORD_LABELS)
        page.route("**/api/v1/**", answer)
        page.reload()
        page.locator("[data-ready]").wait_for()
        yield page
        page.unroute_all(behavior="ignoreErrors")


def labels(page, title):
    canvas = page.locator(".chart", has=page.get_by_role("heading", name=title)).locator("canvas")
    return canvas.evaluate("canvas => canvas.labels")


def figures_among(labels):
    return [float(label.replace(",", "")) for label in labels if re.fullmatch(r"[\d,.]+", label)]


DOUBLINGS = [WEEK / 2**halvings for halvings in range(19, -1, -1)]


@pytest.mark.parametrize("size", SIZES)
def test_the_overview_says_whether_to_train_on_and_what_is_running(browser, url, size):
    answers = answers_for(url, DOUBLINGS)
    outlook = {"trend": "stalled", "text": "More time will gain little: no better champion.", "advice": MARKUP}
    answers["status"]["strength"] |= {"outlook": outlook, "upsets": [{"opponent": MARKUP, "games": 9, "won": 2}]}
    answers["status"] |= {
        "network": {"architecture": "resnet", "blocks": 4, "channels": 48, "weights": 183_000},
        "simulations": 64,
        "bottleneck": {"limit": "busy_machine", "text": "Other programs are using 1.2 of this machine's 2 cores."},
    }
    with showing(browser, url, answers, size=size) as page:
        expect(page.locator(".outlook.warn .headline")).to_have_text("More time will gain little")
        expect(page.locator(".outlook")).to_contain_text(f"No better champion.{MARKUP}")
        expect(page.locator(".gains dt").first).to_have_text("Gain since 1d 18h (generation 17)")
        expect(page.locator(".gains dd")).to_have_text(["+100 Elo+79 to +121", "+50 Elo+39 to +61"])
        for words in [
            "±40 beside this game's other runs",
            "Generation 19, 1m 30s old",
            f"{MARKUP} still won 2 of 9",
            "A busy machine",
        ]:
            expect(page.locator(".verdicts")).to_contain_text(words)
        expect(page.locator(".figures")).to_contain_text("Network4×48resnet, 183K weightsSimulations64")
        check_fit(page, "outlook", size)


def test_the_large_chart_shows_late_gains_on_a_logarithmic_axis(browser, url):
    with showing(browser, url, answers_for(url, DOUBLINGS)) as page:
        expect(page.locator(".large .caption")).to_contain_text("gain over generation 17")
        late = labels(page, "Rating over time")
        assert {"6h", "1d", "7d", "near"} <= set(late) and "random" not in late
        # The ratings' own intervals are 800 wide.
        assert max(figures_among(late)) - min(figures_among(late)) <= 350
        assert {"0", "1d"} <= set(labels(page, "Gain for each doubling"))
        press(page, "Show the whole run")
        assert {"10s", "1m", "10m", "1h", "1d", "7d"} <= set(labels(page, "Rating over time"))
        check_fit(page, "whole-run", "desktop")


@pytest.mark.parametrize("name, times", [("lone", [5]), ("new-fork", [0]), ("fork", [0, 20, 40])])
def test_a_lone_rating_and_a_forks_first_model_are_drawn(browser, url, name, times):
    with showing(browser, url, answers_for(url, times)) as page:
        drawn = labels(page, "Rating over time")
        assert "1m" in drawn and min(figures_among(drawn)) <= 1150
        expect(page.locator(".large .caption")).to_contain_text("gain over" if name == "fork" else "of the rating")
        check_fit(page, name, "desktop")


def test_a_loss_is_scaled_past_its_start_and_growth_is_named_among_other_events(browser, url):
    answers = answers_for(url, [10, 100, 1000])
    losses = [50, *[1 + 1 / point for point in range(1, 100)]]
    answers["history"]["series"]["training/policy"] = {"seconds": list(range(1, 1000, 10)), "values": losses}
    alarms = [{"kind": "alarm", "text": "An alarm.", "seconds": 520 - age} for age in range(40)]
    answers["events"] = [*alarms[:20], {"kind": "growth", "text": "The network grew.", "seconds": 500}, *alarms[20:]]
    with showing(browser, url, answers) as page:
        assert max(figures_among(labels(page, "Policy loss"))) < 1.2
        assert "growth" in labels(page, "Rating over time")
        check_fit(page, "growth", "desktop")


def test_a_badge_claims_no_more_than_its_games_show(browser, url):
    cases = [
        ("stronger", estimate(0.55, 0.1), "promoted"),
        ("stronger", estimate(0.7, 0.1), "promoted, stronger"),
        ("ahead", estimate(0.6, 0.4), "promoted"),
        ("close", estimate(0.4, 0.3), "promoted"),
        ("behind", estimate(0.4, 0.3), "not promoted"),
        ("weaker", estimate(0.45, 0.1), "not promoted"),
        ("weaker", estimate(0.3, 0.1), "not promoted, weaker"),
    ]
    real = get(url, "matches")[0]
    matches = [real | {"score": score, "result": real["result"] | {"verdict": verdict}} for verdict, score, _ in cases]
    with showing(browser, url, {"matches": matches}, "matches") as page:
        expect(page.locator("main .pill")).to_have_text([badge for _, _, badge in cases])
        check_fit(page, "badges", "desktop")


@pytest.fixture(scope="module")
def upset(trained, tmp_path_factory):
    """A run whose champion has lost a spot check to greedy, from the second seat."""
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("upset") / "run")
    url = f"http://127.0.0.1:{free_port()}"
    with running(BIN / "spar-server", "--run", folder, "--listen", url[7:], "--set=stop.steps=0"):
        champion = until(url, "the server")["champion"]
        moves = [turn["played"]["action"] for turn in post(url, "line", {"text": UPSET})["turns"]]
        pairs = [0, 0, 1, 0, 0]
        checks = {"players": [f"@{champion}", "greedy"], "pairs": pairs, "spot_checks": {"pairs": pairs, "upsets": 1}}
        game = {"generation": champion, "opponent": "greedy", "seat": 1, "moves": moves}
        worker = post(url, "workers", {"role": "evaluator", "host": "test", "device": "cpu"})["worker"]
        played = {"generation": champion, "slices": 1, "encounters": [checks], "exam": None, "upset_games": [game]}
        post(url, f"workers/{worker}/rounds", played)
    return folder


def test_an_upset_is_named_and_replayed_without_a_post_and_from_a_report(browser, upset, tmp_path):
    run(BIN / "spar", "report", "--run", upset, "-o", tmp_path / "report.html")
    with serving("dashboard", upset) as url:
        first, second = (seat["name"] for seat in get(url, "board")["seats"])
        methods = set()
        for address, size in zip([f"{url}/", (tmp_path / "report.html").as_uri()], SIZES, strict=True):
            with visit(browser, address, size) as page:
                page.on("request", lambda request: methods.add(request.method))
                page.get_by_role("link", name="Replay a game that greedy won").click()
                expect(page.get_by_text(f"played {second}, and greedy played {first}.")).to_be_visible()
                expect(page.locator(".moves li")).to_have_text(UPSET.split())
                press(page, "Last move")
                expect(page.locator(".turn")).to_have_text(f"{first} wins.")
                check_fit(page, "upset", size)
                page.get_by_role("link", name="Matches").click()
                expect(page.locator(".cross [title*='spot checks']").first).to_contain_text("*")
                page.evaluate("location.hash = 'games/upset-1-1'")
                expect(page.get_by_text("no longer among the latest upsets")).to_be_visible()
        assert methods == {"GET"}


@pytest.mark.parametrize("notation", ["transcript", "pgn", "csv"])
def test_exported_upsets_name_their_players_and_can_be_read_back(upset, notation):
    written = run(BIN / "spar", "games", "export", "--run", upset, "--upsets", "--to", notation)
    assert re.search(r"greedy\W+(vs |White \W)?spar generation \d+", written)
    read = run(BIN / "spar", "games", "convert", "-", "--game=tictactoe", input=written)
    assert read.splitlines()[-1].replace(" ", "") == UPSET.replace(" ", "")
