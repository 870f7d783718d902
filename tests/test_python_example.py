import sys

from rig import BIN, ROOT, run


def test_the_exported_model_agrees_with_the_exported_positions(tmp_path):
    folder, positions, model = (tmp_path / name for name in ["run", "positions", "model"])
    run(BIN / "spar", "train", "--run", folder, "--listen=127.0.0.1:0", "--game=tictactoe", "--set=stop.steps=600")
    run(BIN / "spar", "games", "arrays", "--run", folder, "-o", positions, "--positions=2000")
    run(BIN / "spar", "export", folder, "--format=onnx", "-o", model)
    count, *lines = run(sys.executable, ROOT / "examples/python/agreement.py", positions, model).splitlines()
    chosen, chance, correlation = (float(line.split()[-1]) for line in lines)
    assert 2000 <= int(count.split()[0]) < 2009 and chosen > chance + 0.15 and correlation > 0.15
