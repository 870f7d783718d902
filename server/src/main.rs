//! The `spar-server` binary.

fn main() -> std::process::ExitCode {
    spar_server::main(&spar_search::Registry::builtin())
}
