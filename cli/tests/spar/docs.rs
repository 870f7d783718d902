//! The settings agree with the code that reads them and with the manual.

use std::{fs, path::Path};

use spar_protocol::Config;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The source under a folder, without its tests.
fn source(dir: &Path) -> String {
    let text = |entry: std::io::Result<fs::DirEntry>| match entry.unwrap().path() {
        path if path.is_dir() => source(&path),
        path if path.ends_with("settings.rs") => String::new(),
        path => fs::read_to_string(path).unwrap().split("#[cfg(test)]").next().unwrap().to_owned(),
    };
    fs::read_dir(dir).unwrap().map(text).collect()
}

#[test]
fn every_setting_is_read_by_a_role() {
    let roles = ["server", "selfplay", "optimizer", "evaluator", "lib/protocol"];
    let code = roles.map(|role| source(&Path::new(ROOT).join(role).join("src"))).concat();
    for line in Config::default().to_toml().lines().filter(|line| !line.starts_with(['#', '['])) {
        let Some((key, _)) = line.split_once(" = ").filter(|(key, _)| *key != "format") else { continue };
        assert!(
            [format!(".{key}"), format!("{key},"), format!("{key} }}")]
                .iter()
                .any(|read| code.contains(read)),
            "{key}"
        );
    }
}

#[test]
fn the_manuals_list_of_settings_is_current() {
    let listed = fs::read_to_string(Path::new(ROOT).join("docs/settings.toml")).unwrap();
    assert!(
        listed == Config::default().to_toml(),
        "run `target/release/spar config --device cpu > docs/settings.toml`"
    );
}

#[test]
fn the_tutorial_shows_the_example_as_it_is() {
    let read = |path: &str| fs::read_to_string(Path::new(ROOT).join(path)).unwrap();
    let tutorial = read("docs/own-game.md");
    for file in ["build.rs", "src/main.rs", "src/hex.rs"] {
        assert!(
            tutorial.contains(&format!("```rust\n{}```", read(&format!("examples/hex/{file}")))),
            "{file}"
        );
    }
}
