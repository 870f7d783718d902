"""Games with chance, scores and any number of seats, played and replayed in Debian's chromium."""

import itertools
import random
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from browsing import SIZES, check_fit, idle, press, serving, visit
from playwright.sync_api import expect
from rig import BIN, get, post, run

GAMES = ["pig", "pig3", "backgammon", "2048", "reversi3"]
BRIEFLY = [
    "stop.steps=2",
    "replay.min_positions=500",
    "selfplay.games_per_thread=4",
    "selfplay.simulations=4",
    "gate.simulations=2",
    "gate.max_pairs=2",
    "ladder.simulations=2",
    "ladder.pairs=2",
    'ladder.baselines=["random"]',
]
# The page seeds the server's dice from Math.random, so this makes them the same in every test.
SEEDED = "let state = 1; Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647;"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Gives the folder of a barely trained run of a game."""
    root = tmp_path_factory.mktemp("games")

    def folder_of(game):
        if not (root / game).exists():
            flags = [f"--set={setting}" for setting in BRIEFLY]
            run(BIN / "spar", "train", "--run", root / game, "--listen=127.0.0.1:0", f"--game={game}", *flags)
        return root / game

    return folder_of


@contextmanager
def playing(browser, folder, seat=None, size="desktop"):
    """A new game against the untrained network, which answers at once."""
    with serving("dashboard", folder) as url, visit(browser, f"{url}/#play/0", size) as page:
        idle(page)
        page.evaluate(SEEDED)
        page.get_by_label("Strength").select_option("Instinct: no search")
        page.get_by_label("Pace").select_option("At once")
        if seat:
            page.get_by_label("You play").select_option(seat)
            idle(page)
        press(page, "New game")
        idle(page)
        yield page


def is_over(page):
    """Waits until it is the person's turn, or the game has ended."""
    page.wait_for_function("() => document.querySelector('[aria-busy=false]')")
    return "to move" not in page.locator(".turn").inner_text()


def choose(page, move):
    page.locator(".choices").get_by_role("button", name=move, exact=True).click()


def transcript(page):
    link = page.get_by_role("button", name="Download the transcript")
    if not link.is_visible():
        return page.locator(".transcript").inner_text()
    with page.expect_download() as download:
        link.click()
    return Path(download.value.path()).read_text()


def numbers(text):
    return [float(word.replace("−", "-").replace(",", "")) for word in re.findall(r"[+−]?\d[\d,.]*(?= · |$)", text)]


def check_ending(page):
    """The page's returns are those that the rules give for its transcript."""
    url = page.url.split("/#")[0]
    end = post(url, "line?from=100000", {"text": transcript(page)})["end"]
    assert end["result"] is not None
    assert numbers(page.locator(".returns").inner_text()) == end["returns"]
    expect(page.locator(".legal, .choices button")).to_have_count(0)


@pytest.mark.parametrize("game, seat, size", [("pig", "Player 1", "phone"), ("pig3", "Player 3", "desktop")])
def test_pig_is_played_to_its_end_by_buttons(browser, trained, game, seat, size):
    with playing(browser, trained(game), seat, size) as page:
        before = transcript(page)
        choose(page, "roll")
        idle(page)
        last_roll = [word for word in transcript(page).split() if word.isdigit()][-1]
        expect(page.locator(".outcome").get_by_role("img")).to_have_accessible_name(last_roll)
        press(page, "Hint")
        expect(page.get_by_text(re.compile("It would play (roll|hold)"))).to_be_visible()
        expect(page.locator(".opinion")).to_contain_text(re.compile(r"Player 1: \S+ · Player 2: \S+"))
        check_fit(page, f"play-{game}", size)
        press(page, "Undo")
        idle(page)
        assert transcript(page) == before
        while not is_over(page):
            expect(page.locator(".turn")).to_have_text(f"{seat} to move.")
            at_stake = int(re.search(r"(\d+) this turn", page.locator(".position").inner_text())[1])
            choose(page, "hold" if at_stake >= 20 else "roll")
        expect(page.locator(".turn")).to_have_text(re.compile(r"Player \d wins\."))
        check_ending(page)


def click_any(page, selector, rng):
    """A click with the mouse, without Playwright's wait for animations, which a long game has no time for."""
    centres = page.locator(selector).evaluate_all(
        "all => all.map(one => one.getBoundingClientRect()).map(box => [box.x + box.width / 2, box.y + box.height / 2])"
    )
    page.mouse.click(*rng.choice(centres))


def test_backgammon_is_played_to_its_end_from_the_persons_side(browser, trained):
    rng = random.Random(1)
    with playing(browser, trained("backgammon"), "White") as page:
        home = page.get_by_role("button", name="point 6, 5 White").bounding_box()
        far = page.get_by_role("button", name=re.compile("^point 13, ")).bounding_box()
        assert home["x"] > far["x"] and home["y"] > far["y"]
        expect(page.locator(".sides")).to_contain_text("White 167 pips")

        # By keyboard: from point 13 down and along to point 8, and then to wherever it may go.
        dice = page.get_by_role("group", name="The dice").get_by_role("img")
        faces = [int(die.get_attribute("aria-label")) for die in dice.all()]
        page.get_by_role("button", name=re.compile("^point 13, ")).focus()
        for key in ["ArrowDown", *["ArrowRight"] * 4, "Enter"]:
            page.keyboard.press(key)
        expect(page.locator(".held")).to_have_accessible_name("point 8, 3 White")
        check_fit(page, "play-backgammon-holding", "desktop")
        # The bar lies between points 7 and 6.
        for key in [*["ArrowRight"] * (faces[0] + 1), "Enter"]:
            page.keyboard.press(key)
        expect(page.locator(".backgammon .die.used")).to_have_accessible_name(f"{faces[0]}, used")
        expect(page.locator(".sides")).to_contain_text(f"White {167 - faces[0]} pips")

        while not is_over(page):
            if page.locator(".legal").count():
                click_any(page, ".legal", rng)
                click_any(page, ".legal", rng)
            else:
                choose(page, "pass")
        winner = page.locator(".turn").inner_text().split()[0]
        expect(page.get_by_role("button", name=f"{winner}'s tray, 15 {winner}")).to_be_visible()
        check_fit(page, "play-backgammon-over", "desktop")
        check_ending(page)


def test_2048_is_played_to_its_end_by_keys_and_buttons(browser, trained):
    with playing(browser, trained("2048"), size="phone") as page:
        expect(page.locator(".label")).to_have_count(2)
        page.locator(".choices [aria-disabled=false]").first.click()
        expect(page.locator(".moves li")).to_have_count(4)
        idle(page)
        press(page, "Undo")
        expect(page.locator(".moves li")).to_have_count(2)
        for count, key in enumerate(itertools.cycle(["ArrowLeft", "ArrowDown", "ArrowRight", "ArrowUp"])):
            if is_over(page):
                break
            if count == 80:
                check_fit(page, "play-2048", "phone")
            page.keyboard.press(key)
        expect(page.locator(".label")).to_have_count(16)
        score = page.locator(".sides b").inner_text()
        expect(page.locator(".returns")).to_have_text(f"Return: {score}")
        page.reload()
        expect(page.locator(".turn")).to_have_text("Game over.")
        check_ending(page)


def test_the_model_plays_on_in_a_game_for_one_until_it_is_stopped(browser, trained):
    with playing(browser, trained("2048")) as page:
        page.get_by_label("Pace").select_option("Brisk")
        press(page, "Let it play on")
        page.locator(".moves li").nth(5).wait_for()
        press(page, "Stop")
        assert not is_over(page)
        expect(page.locator(".choices [aria-disabled=false]").first).to_be_visible()
        page.get_by_label("Pace").select_option("At once")
        press(page, "Let it play on")
        expect(page.locator(".turn")).to_have_text("Game over.")
        check_ending(page)


def test_reversi3_is_played_to_its_end_in_three_colours(browser, trained):
    rng = random.Random(1)
    with playing(browser, trained("reversi3"), "Red") as page:
        colours = page.locator(".square .piece").evaluate_all("all => all.map(one => getComputedStyle(one).background)")
        assert len(set(colours)) == 3
        while not is_over(page):
            expect(page.locator(".turn")).to_have_text("Red to move.")
            click_any(page, ".legal", rng)
        assert sum(int(count) for count in page.locator(".sides b").all_inner_texts()) == 64
        expect(page.locator(".graph .seat")).to_have_count(3)
        check_fit(page, "play-reversi3", "desktop")
        check_ending(page)


@pytest.mark.parametrize("game", GAMES)
def test_a_stored_game_is_replayed_from_a_server_and_from_a_report(browser, trained, game, tmp_path):
    run(BIN / "spar", "report", "--run", trained(game), "-o", tmp_path / "report.html")
    with serving("dashboard", trained(game)) as url:
        newest = get(url, "games?returns=true")[0]
        for address, size in zip([f"{url}/", (tmp_path / "report.html").as_uri()], SIZES, strict=True):
            with visit(browser, f"{address}#games", size) as page:
                expect(page.locator(".opinion")).to_contain_text("%")
                page.get_by_role("slider").fill(str(newest["moves"] - 20))
                expect(page.locator(".moves [aria-current=true]")).to_be_visible()
                check_fit(page, f"games-{game}", size)
                press(page, "Last move")
                expect(page.locator(".returns")).to_be_visible()
                assert numbers(page.locator(".returns").inner_text()) == newest["returns"]
                if game not in ["pig", "backgammon"]:
                    stored = page.locator(".card", has_text="Stored games")
                    cells = stored.locator("tbody tr").first.locator("td").all_inner_texts()
                    assert numbers(" · ".join(cells[1:-3])) == newest["returns"]


@pytest.mark.parametrize("game, measure", [("2048", "mean return"), ("pig3", "Elo")])
def test_the_other_views_show_only_what_suits_the_game(browser, trained, game, measure):
    with serving("dashboard", trained(game)) as url, visit(browser, url) as page:
        expect(page.locator(".verdict", has_text="Strength").locator(".headline").last).to_contain_text(measure)
        expect(page.locator(".chart.large h2")).to_contain_text("Mean return" if game == "2048" else "Rating")
        titles = set(page.locator(".chart:visible h2").all_inner_texts())
        assert "Value loss" in titles and not titles & {"Exam mistakes", "Ownership loss", "Different openings"}
        assert ("Results" in titles) == (game == "pig3")
        check_fit(page, f"overview-{game}", "desktop")
        for view in ["generations", "matches"]:
            page.goto(f"{url}/#{view}")
            expect(page.get_by_role("columnheader", name=measure).first).to_be_visible()
            check_fit(page, f"{view}-{game}", "desktop")
        page.goto(f"{url}/#watch")
        page.locator(".moves li").nth(5).wait_for()
        expect(page.locator(".opinion")).to_contain_text("%")


def test_a_game_of_20000_moves_is_replayed_and_played_on_in_small_steps(browser, tmp_path):
    (tmp_path / "long.txt").write_text("roll 1 " * 9833 + "roll 6 " * 167)
    run(BIN / "spar", "games", "import", tmp_path / "long.txt", "--run", tmp_path / "run", "--game=pig,goal=1000")
    with serving("dashboard", tmp_path / "run") as url, visit(browser, f"{url}/#games") as page:
        sizes = []
        page.on("response", lambda reply: sizes.append(int(reply.headers.get("content-length", 0))))
        expect(page.get_by_text("Moves 1 to 240 of 20,000")).to_be_visible()
        press(page, "Last move")
        expect(page.locator(".turn")).to_have_text("Player 2 wins.")
        expect(page.locator(".moves li")).to_have_count(80)

        # What the tab would have kept of the same game, three sixes before its end.
        saved = [[0, 1] * 9833 + [0, 6] * 164, False, "", 0, 2, 2]
        keep = "([key, saved]) => sessionStorage.setItem(key, JSON.stringify(saved))"
        page.evaluate(keep, [f"spar-game-{get(url)['run']}", saved])
        page.goto(f"{url}/#play")
        choose(page, "hold")
        expect(page.get_by_text("to 19,995 of 19,995").last).to_be_visible()
        idle(page)
        press(page, "Undo")
        expect(page.locator(".position").last).to_contain_text("984 this turn")
        assert 0 < max(sizes) < 200_000


def test_a_games_own_words_stay_text(browser, trained):
    def with_markup(route):
        line = route.fetch().json()
        line["end"]["text"] = line["legal"][0]["name"] = MARKUP
        route.fulfill(json=line)

    with playing(browser, trained("pig")) as page:
        page.route("**/line?*", with_markup)
        press(page, "New game")
        expect(page.locator(".position")).to_have_text(MARKUP)
        expect(page.locator(".choices button")).to_have_text(MARKUP)


def test_a_games_own_picture_is_drawn_and_played_on(browser, trained):
    """No built-in game uses every part of a picture, so Pig's first position is given one."""

    def with_picture(route):
        line = route.fetch().json()
        cells = [{"piece": 0, "count": 3}, {}, {"piece": 1}, {"label": "<b>", "colour": "#203040"}, {}, {}, {}]
        extras = {"dice": [5, 12], "seat_notes": ["3 coins", MARKUP], "caption": MARKUP}
        line["end"]["picture"] = {"layout": "grid", "cols": 4, "cells": cells} | extras
        line["legal"][0] |= {"from": 0, "to": 5}
        route.fulfill(json=line)

    with playing(browser, trained("pig")) as page:
        page.route("**/line?*", with_picture, times=1)
        press(page, "New game")
        expect(page.locator(".position")).to_have_text(MARKUP)
        expect(page.locator(".sides b")).to_have_text(["3 coins", MARKUP])
        expect(page.locator(".square")).to_have_text(["3", "", "", "<b>", "", "", ""])
        expect(page.locator(".table .die")).to_have_text(["", "12"])
        press(page, "a1, 3 Player 1, legal")
        check_fit(page, "play-picture", "desktop")
        press(page, "b2, empty, legal")
        expect(page.locator(".moves li").first).to_have_text("roll")


def test_a_pasted_game_is_analysed_and_goes_on_with_a_chosen_outcome(browser, trained):
    with playing(browser, trained("pig")) as page:
        page.get_by_label("A game to analyse").fill("roll 6 roll 5 hold roll")
        press(page, "Analyse it")
        expect(page.get_by_text("Analysed.")).to_be_visible()
        expect(page.locator(".choices button")).to_have_text([f"{face} 17%" for face in range(1, 7)])
        choose(page, "4")
        expect(page.locator(".position")).to_contain_text("Player 2: 0 + 4 this turn")
