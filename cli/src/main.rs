//! The `spar` binary.

fn main() -> std::process::ExitCode {
    spar::main(&spar::Registry::builtin())
}
