mod hex;

fn main() -> std::process::ExitCode {
    spar::main(&spar::Registry::builtin().with::<hex::Hex>())
}

#[test]
fn hex_conforms() {
    spar::conformance::check::<hex::Hex>(100).unwrap();
}
