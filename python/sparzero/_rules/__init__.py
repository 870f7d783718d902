"""From a class or an OpenSpiel game to the rules that spar's search runs.

`classes`, `batched` and `open_spiel` make a `Declaration`. `sampling` plays random games of it, from which `facts`
works out the encoding. `loaded` puts these together, and `checks` is the doctor.
"""
