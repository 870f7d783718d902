"""The rules and the files of Go and chess against other programs', at every move of seeded random games.

The cargo example `random_moves` plays the games.
"""

import io
import json
import subprocess

import chess
import chess.pgn
import pyspiel
import pytest
from rig import BIN, GNU_GO, run, running
from sgfmill import common, sgf


def random_games(game, count):
    with running(BIN / "examples/random_moves", game, count, stdout=subprocess.PIPE) as process:
        played = 0
        for line in process.stdout:
            played += 1
            yield json.loads(line)
    assert played == count


def chess_ending(board):
    """As between engines, a draw that could be claimed ends the game."""
    if outcome := board.outcome():
        return outcome.termination.name
    if board.halfmove_clock >= 100:
        return "FIFTY_MOVES"
    return "THREEFOLD_REPETITION" if board.is_repetition(3) else None


@pytest.mark.parametrize("count", [60, pytest.param(10_000, marks=pytest.mark.slow)])
def test_chess_has_the_moves_results_and_notation_of_python_chess(count):
    endings = set()
    for game in random_games("chess", count):
        board = chess.Board()
        names = []
        for legal, move in zip(game["legal"], game["moves"], strict=True):
            assert chess_ending(board) is None, board.fen()
            assert sorted(legal.split()) == sorted(move.uci() for move in board.legal_moves), board.fen()
            names.append(board.san_and_push(chess.Move.from_uci(move)))
        endings.add(chess_ending(board))
        for_white = (-1 if board.turn == chess.WHITE else 1) if board.is_checkmate() else 0
        assert game["returns"] == [for_white, -for_white], board.fen()
        assert game["end"] == board.fen(en_passant="fen")
        *written, result = (word for word in game["file"].split("\n\n")[1].split() if not word.endswith("."))
        assert (written, result) == (names, ["1/2-1/2", "1-0", "0-1"][for_white])
    assert None not in endings
    assert len(endings) >= (5 if count > 1000 else 3), endings


def test_a_game_that_python_chess_annotates_comes_back_with_its_moves_and_tags(tmp_path):
    board = chess.Board("r3k2r/1P6/8/3pP3/8/8/8/R3K2R w KQkq d6 0 20")
    for move in ["exd6", "O-O", "bxa8=N", "Rxa8", "O-O-O"]:
        board.push_san(move)
    game = chess.pgn.Game.from_board(board)
    game.headers.update(White="Ångström, A.", WhiteElo="2400", Result="1-0")
    game.next().comment = "[%clk 0:03:00] (in passing)"
    game.next().nags.add(chess.pgn.NAG_GOOD_MOVE)
    game.add_variation(chess.Move.from_uci("e1g1"))
    (tmp_path / "game.pgn").write_text(str(game))

    converted = run(BIN / "spar", "games", "convert", tmp_path / "game.pgn", "--game", "chess", "--to", "pgn")
    again = chess.pgn.read_game(io.StringIO(converted))
    assert (again.errors, again.end().board()) == ([], board)
    assert [again.headers[name] for name in ("White", "WhiteElo", "Result")] == ["Ångström, A.", "2400", "1-0"]


def legal_moves_of_gnu_go(moves, size):
    """Before each move. A pass is not among them."""
    commands = [f"boardsize {size}"]
    for number, move in enumerate(moves):
        commands += [f"all_legal {'bw'[number % 2]}", f"play {'bw'[number % 2]} {move}"]
    replies = run(*GNU_GO, input="\n".join(commands) + "\n").split("\n\n")[:-1]
    assert all(reply.startswith("=") for reply in replies)
    return [set(reply[1:].lower().split()) for reply in replies[1::2]]


def is_a_draw_in_open_spiel(moves, size, komi):
    rules = {"board_size": size, "komi": komi, "max_game_length": len(moves)}
    state = pyspiel.load_game("go", rules).new_initial_state()
    for move in moves:
        point = common.move_from_vertex(move, size)
        state.apply_action(size * size if point is None else point[0] * size + point[1])
    return state.is_terminal() and state.returns() == [0, 0]


SLOW_GO = [pytest.param(size, count, marks=pytest.mark.slow) for size, count in [(7, 1000), (9, 1000), (19, 40)]]


@pytest.mark.parametrize("size, count", [(7, 30), (9, 10), (13, 2), (19, 1), *SLOW_GO])
def test_go_has_the_legal_moves_of_gnu_go_and_the_scores_of_open_spiel(size, count):
    for game in random_games(f"go{size}", count):
        moves = game["moves"]
        for ours, theirs in zip(game["legal"], legal_moves_of_gnu_go(moves, size), strict=True):
            assert set(ours.split()) == theirs | {"pass"}, moves
        # OpenSpiel tells only who has won, so it is asked whether Black's lead, as the komi, makes a draw.
        lead = game["margin"] + 7.5
        assert is_a_draw_in_open_spiel(moves, size, lead), moves
        assert not is_a_draw_in_open_spiel(moves, size, lead + 1), moves
        assert game["returns"] == ([1, -1] if game["margin"] > 0 else [-1, 1])

        record = sgf.Sgf_game.from_string(game["file"])
        assert [common.format_vertex(node.get_move()[1]).lower() for node in record.get_main_sequence()[1:]] == moves
        assert record.root.get("RE") == f"{'B' if game['margin'] > 0 else 'W'}+{abs(game['margin'])}"
