mod dozen;
mod lights;

fn main() -> std::process::ExitCode {
    spar::main(&spar::Registry::builtin().with_general::<lights::Lights>().with_general::<dozen::Dozen>())
}

#[test]
fn both_games_conform() {
    spar::conformance::check_general::<dozen::Dozen>("", 100).unwrap();
    spar::conformance::check_general::<lights::Lights>("", 20).unwrap();
    spar::conformance::check_general::<lights::Lights>("size=4,scramble=1", 5).unwrap();
}
