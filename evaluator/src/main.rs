//! The `spar-evaluator` binary.

fn main() -> std::process::ExitCode {
    spar_evaluator::main(&spar_search::Registry::builtin())
}
