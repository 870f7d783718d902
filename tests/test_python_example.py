import re
import sys

from rig import BIN, ROOT, run
from safetensors.numpy import load_file


def test_the_exported_model_agrees_with_the_exported_positions(tmp_path):
    folder, positions, model = (tmp_path / name for name in ["run", "positions", "model"])
    run(BIN / "spar", "train", "--run", folder, "--listen=127.0.0.1:0", "--game=tictactoe", "--set=stop.steps=600")
    run(BIN / "spar", "games", "arrays", "--run", folder, "-o", positions, "--positions=2000")
    run(BIN / "spar", "export", folder, "--format=onnx", "-o", model)
    count, *lines = run(sys.executable, ROOT / "examples/python/agreement.py", positions, model).splitlines()
    chosen, chance, correlation = (float(line.split()[-1]) for line in lines)
    assert 2000 <= int(count.split()[0]) < 2009 and chosen > chance + 0.15 and correlation > 0.15


def test_the_manual_encodes_the_opening_as_spar_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    quick = ["--set=stop.steps=8", "--set=selfplay.opening_moves=0", "--set=ladder.pairs=0", "--set=gate.max_pairs=1"]
    run(BIN / "spar", "train", "--listen=127.0.0.1:0", *quick)
    run(BIN / "spar", "games", "arrays", "--run=runs/reversi", "-o", "positions")
    run(BIN / "spar", "export", "runs/reversi", "-o", "reversi.onnx")
    names = {}
    exec(re.search("## ONNX.*?```python\n(.*?)```", (ROOT / "docs/engine.md").read_text(), re.S)[1], names)
    opening = next(planes for planes in load_file("positions")["planes"] if planes[:2].sum() == 4)
    assert (names["planes"] == opening.reshape(8, 64)).all()
    assert capsys.readouterr().out.split()[0] in ["d3", "c4", "f5", "e6"]
