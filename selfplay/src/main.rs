//! The `spar-selfplay` binary.

fn main() -> std::process::ExitCode {
    spar_selfplay::main(&spar_search::Registry::builtin())
}
