"""The dashboard in Debian's chromium."""

import random
import re
import shutil
from contextlib import ExitStack

import pytest
from browsing import SIZES, check_fit, idle, press, serving, visit
from playwright.sync_api import expect
from rig import BIN, free_port, get, post, run, running, until

VIEWS = {
    "overview": ".chart.large canvas",
    "generations": "a[download]",
    "matches": ".cross .won",
    "workers": "tbody tr",
    "games": ".share",
    "watch": ".share",
    "play": ".legal",
    "control": ".setting",
}
NAME = "<img src=x onerror=alert(1)><!--<script> & 'co'"
# Feinstein's perfect game of 6x6 Reversi, which White wins by four. It has one pass.
LINE = "c2b4c5d2e4e3d1c1b1d5d6f4b3b2f3f2e2b6a4c6a6a2b5a5e6e5a3a1f5f6e1f1"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard") / NAME
    quick = ["--set=stop.steps=150", "--set=network.channels=16", "--set=ladder.pairs=4", "--set=gate.max_pairs=30"]
    run(BIN / "spar", "train", "--run", folder, "--listen=127.0.0.1:0", "--game=reversi6", *quick)
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / NAME)


def training(folder, url=None, *flags):
    return serving("train", folder, url, "--threads=1", "--set=stop.steps=0", *flags)


def open_view(page, name):
    page.get_by_role("navigation").get_by_text(name.title()).click()
    expect(page.locator(f"main > [data-ready]:visible {VIEWS[name]}").first).to_be_visible()
    expect(page.locator("#notice")).to_be_hidden()


def test_every_view_loads_fits_its_screen_and_keeps_names_as_text(browser, folder):
    with training(folder) as url:
        until(url, "a bottleneck", lambda status: status["bottleneck"])
        for size in SIZES:
            with visit(browser, url, size) as page:
                for name in VIEWS:
                    post(url, "workers", {"role": "selfplay", "host": NAME, "device": NAME})
                    open_view(page, name)
                    if name == "overview":
                        expect(page.locator(".figures")).to_contain_text(re.compile(r"Reuse[\d.]+ of 4Batch fill\d+"))
                    if name == "workers":
                        expect(page.get_by_role("cell", name=NAME).first).to_be_visible()
                    check_fit(page, name, size)
                expect(page.locator("h1")).to_contain_text(NAME)


def test_a_new_run_shows_what_it_is_waiting_for(browser, tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    with running(BIN / "spar-server", "--run", tmp_path, "--listen", url[7:], "--game=connect4"):
        until(url, "the server")
        with visit(browser, url) as page:
            expect(page.locator(".verdicts")).to_contain_text(re.compile("Too early.*Not rated.*start spar-selfplay"))
            for view, words in [("matches", "No match has"), ("workers", "No worker is"), ("games", "No game is")]:
                page.goto(f"{url}/#{view}")
                expect(page.get_by_text(words)).to_be_visible()
            # Any square of a column drops a disc into it.
            open_view(page, "play")
            page.get_by_role("button", name="4, row 1,").click()
            expect(page.get_by_role("button", name="4, row 6, Red")).to_be_visible()
            page.get_by_role("link", name="3 alarms").click()
            expect(page.locator(".alarm").first).to_contain_text(re.compile("Likely cause.+Next step.+"))


def test_a_whole_game_with_a_pass_is_played_against_a_finished_run(browser, trained):
    rng = random.Random(1)
    with serving("dashboard", trained) as url, visit(browser, f"{url}/#play") as page:
        expect(page.locator("#state")).to_have_text("finished")
        turn = page.locator(".turn")
        moves = page.locator(".moves li")
        # By keyboard, from the corner to c2.
        page.locator(".legal").first.wait_for()
        page.locator(".square").first.focus()
        for key in ["ArrowRight", "ArrowRight", "ArrowDown", "Enter"]:
            page.keyboard.press(key)
        expect(moves).to_have_count(2)
        idle(page)
        press(page, "Hint")
        expect(page.get_by_text("It would play")).to_be_visible()
        expect(page.locator(".legal .share").first).to_be_visible()
        press(page, "Undo")
        expect(moves).to_have_count(0)
        idle(page)
        while "to move" in turn.inner_text():
            page.locator(".legal").nth(rng.randrange(page.locator(".legal").count())).click()
            idle(page)
        expect(turn).to_have_text(re.compile("(Black|White) wins|Draw"))
        assert page.locator(".graph polygon").count() == 2

        # Whether that game had a pass is up to the model. This one has.
        page.get_by_label("You play").select_option("Both sides")
        press(page, "New game")
        said = []
        for square in re.findall("..", LINE):
            page.get_by_role("button", name=f"{square}, empty, legal").click()
            idle(page)
            said.append(turn.inner_text())
        assert sum("passes" in text for text in said) == 1 and said[-1] == "White wins."
        expect(page.locator(".sides")).to_have_text("Black 16White 20")

        page.reload()
        expect(turn).to_have_text("White wins.")
        expect(page.get_by_label("You play")).to_have_value("Both sides")
        transcript = page.locator(".transcript").inner_text()
        assert post(url, "line", {"text": transcript})["end"]["result"] == -1

        page.get_by_label("You play").select_option("White")
        held = []
        page.route("**/think", lambda route: held.append(route))
        press(page, "New game")
        expect(page.get_by_text("It is thinking")).to_be_visible()
        # The reply that was cut off is asked for again.
        page.unroute("**/think")
        page.reload()
        expect(moves).to_have_count(1)


def test_a_piece_is_picked_up_and_put_down(browser, tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    with running(BIN / "spar-server", "--run", tmp_path, "--listen", url[7:], "--game=breakthrough"):
        until(url, "the server")
        with visit(browser, f"{url}/#play") as page:
            expect(page.locator(".legal")).to_have_count(8)
            page.get_by_role("button", name="a2, Black, legal").click()
            expect(page.locator(".legal")).to_have_count(2)
            page.get_by_role("button", name="b3, empty, legal").click()
            expect(page.locator(".moves li")).to_have_text(["a2b3", re.compile("[a-h]7[a-h]6")])


def test_a_pasted_game_is_analysed_and_a_bad_one_changes_nothing(browser, trained):
    with serving("dashboard", trained) as url, visit(browser, f"{url}/#play", excused="400") as page:
        page.get_by_label("A game to analyse").fill(LINE.upper())
        press(page, "Analyse it")
        expect(page.get_by_text("Analysed.")).to_be_visible()
        press(page, "Previous move")
        expect(page.locator(".opinion")).to_contain_text("−1.00 for Black · f1 100%")
        page.get_by_label("A game to analyse").fill("c2 c2")
        press(page, "Analyse it")
        expect(page.locator("form:has(textarea) .message.bad")).to_contain_text("c2")
        expect(page.locator(".moves li")).to_have_count(32)


def test_control_needs_the_token_and_the_page_outlasts_a_restart(browser, folder, tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    flag = f"--token-file={tmp_path / 'token'}"
    with ExitStack() as first:
        first.enter_context(training(folder, url, flag))
        with visit(browser, url, excused="400|401|ERR_(CONNECTION|EMPTY)") as page:
            state = page.locator("#state")
            token = page.get_by_label("Token", exact=True)
            page.get_by_role("button", name="Pause").click()
            token.fill("wrong")
            token.press("Enter")
            expect(page.get_by_text("That token was refused.")).to_be_visible()
            assert get(url)["state"] == "running"
            token.fill((tmp_path / "token").read_text().strip())
            token.press("Enter")
            expect(state).to_have_text("paused")
            paused = until(url, "idleness", lambda status: status["rates"]["busy"] == 0)

            open_view(page, "control")
            row = page.locator(".setting", has=page.locator("[id='setting-replay.reuse']"))
            for value, answer in [("-3", "but must be from"), ("3", "Changed replay.reuse from 4.0 to 3.0")]:
                assert get(url, "config")["replay"]["reuse"] == 4
                row.locator("input").fill(value)
                row.locator("input").press("Enter")
                expect(row.locator(".message")).to_contain_text(answer)
            press(page, "Resume")
            until(url, "more games", lambda status: status["games"] > paused["games"])
            expect(page.locator(".record")).to_contain_text(re.compile("Resumed.*replay.reuse.*Paused"))

            first.close()
            expect(state).to_have_text("no server")
            expect(page.locator("#notice")).to_contain_text("last seen")
            with training(folder, url, flag):
                expect(state).to_have_text("running")
                open_view(page, "overview")
                open_view(page, "control")
                press(page, "Stop")
                expect(state).to_have_text("ended")


def test_a_report_needs_no_server(browser, trained, tmp_path):
    run(BIN / "spar", "report", "--run", trained, "-o", tmp_path / "report.html")
    with visit(browser, (tmp_path / "report.html").as_uri()) as page:
        for name in ["overview", "matches", "games", "control"]:
            open_view(page, name)
        expect(page.locator("h1")).to_contain_text(NAME)
        page.get_by_role("link", name="Generations").click()
        expect(page.locator(".crowned").first).to_be_visible()
