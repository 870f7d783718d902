"""Plays a UCI engine against Stockfish at a limited strength, under the rules of python-chess.

Both get the same time for each move, on one thread. A threefold repetition and the fifty-move rule end a game at once.
Each pair of games begins with the same two random moves.
"""

import argparse
import random
import shlex
import time

import chess
import chess.engine
import chess.pgn
from referee import GameResult, play_match


def ending(board: chess.Board) -> chess.Outcome | None:
    is_drawn = board.is_repetition(3) or board.is_fifty_moves()
    return board.outcome(claim_draw=is_drawn)


def play_game(args: argparse.Namespace, number: int) -> GameResult:
    board = chess.Board()
    rng = random.Random(f"{args.seed} {number // 2}")
    for _ in range(2):
        board.push(rng.choice(list(board.legal_moves)))
    own_colour = number % 2 == 0
    seconds: dict[bool, list[float]] = {True: [], False: []}
    start_engine = chess.engine.SimpleEngine.popen_uci
    with start_engine(shlex.split(args.engine)) as own, start_engine(args.stockfish) as other:
        own.configure({"Threads": 1})
        other.configure({"Threads": 1, "UCI_LimitStrength": True, "UCI_Elo": args.elo})
        while (outcome := ending(board)) is None:
            is_own_turn = board.turn == own_colour
            start = time.monotonic()
            played = (own if is_own_turn else other).play(board, chess.engine.Limit(time=args.move_time))
            seconds[is_own_turn].append(time.monotonic() - start)
            assert played.move is not None
            board.push(played.move)
    if args.pgn:
        with open(args.pgn, "a") as games:
            games.write(f"{chess.pgn.Game.from_board(board)}\n\n")
    score = 0.5 if outcome.winner is None else float(outcome.winner == own_colour)
    own_mean, other_mean = (sum(seconds[side]) / max(1, len(seconds[side])) for side in (True, False))
    return GameResult(score, outcome.termination.name.lower(), board.ply(), (own_mean, other_mean))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", help="the command of the engine whose score is reported")
    parser.add_argument("--stockfish", default="/usr/games/stockfish")
    parser.add_argument("--elo", type=int, default=1350, help="Stockfish's UCI_Elo")
    parser.add_argument("--move-time", type=float, default=0.1, help="in seconds")
    parser.add_argument("--games", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--at-once", type=int, default=2, help="games to play at once")
    parser.add_argument("--pgn", help="a file to add the games to")
    args = parser.parse_args()
    play_match(lambda number: play_game(args, number), args.games, args.at_once)


if __name__ == "__main__":
    main()
