//! The `spar-optimizer` binary.

fn main() -> std::process::ExitCode {
    spar_optimizer::main(&spar_search::Registry::builtin())
}
