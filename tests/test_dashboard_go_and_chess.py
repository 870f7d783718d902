"""Go and chess, played in Debian's chromium."""

import re
from contextlib import contextmanager

from browsing import check_fit, idle, press, serving, visit
from playwright.sync_api import expect
from rig import BIN, run


@contextmanager
def playing(browser, folder, game, record, size):
    """A game against the untrained network of a run that has only this record."""
    (folder / "record").write_text(record)
    run(BIN / "spar", "games", "import", folder / "record", "--run", folder / "run", "--game", game)
    with serving("dashboard", folder / "run") as url, visit(browser, f"{url}/#play/0", size) as page:
        idle(page)
        page.get_by_label("Strength").select_option("Instinct: no search")
        page.get_by_label("Pace").select_option("At once")
        yield page


def square(page, name):
    return page.locator(".squares").get_by_role("button", name=re.compile(f"^{name}(,|$)"))


def test_go_is_played_on_the_lines_and_ends_with_territory_apart_from_stones(browser, tmp_path):
    walls = " ".join(f"d{row} e{row}" for row in range(1, 10))
    with playing(browser, tmp_path, "go9", f"{walls} pass pass", "phone") as page:
        expect(page.locator(".go .files")).to_have_text("ABCDEFGHJ")
        expect(page.locator(".go .star")).to_have_count(5)
        square(page, "j1").click()
        idle(page)
        expect(square(page, "j1")).to_have_accessible_name(re.compile("Black"))
        expect(page.locator(".go .piece")).to_have_count(2)
        check_fit(page, "play-go", "phone")

        page.goto(f"{page.url.split('#')[0]}#games/1")
        press(page, "Last move")
        expect(page.locator(".go .piece:visible")).to_have_count(18)
        expect(page.locator(".go .territory")).to_have_count(63)
        check_fit(page, "replay-go", "phone")


def test_a_pawn_is_promoted_to_the_piece_that_is_chosen(browser, tmp_path):
    game = "chess,start=7k_1P6_8_8_8_8_7p_4K2R w K -"
    with playing(browser, tmp_path, game, "1. Rxh2+ 1-0", "desktop") as page:
        square(page, "b7").click()
        square(page, "b8").click()
        expect(page.locator(".choices .figure")).to_have_count(4)
        check_fit(page, "play-chess-promotion", "desktop")
        page.locator(".choices").get_by_role("button", name=re.compile("b7b8n")).click()
        idle(page)
        expect(square(page, "b8")).to_have_accessible_name(re.compile("White"))
        expect(page.locator(".moves li").first).to_contain_text("b7b8n")

        page.get_by_label("You play").select_option("Black")
        idle(page)
        assert square(page, "h8").bounding_box()["y"] > square(page, "h1").bounding_box()["y"]
