//! The manual agrees with the code: its settings are read, its commands parse, and its links lead somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::error::ErrorKind;
use spar_config::Config;
use spar_model::Head;

use crate::harness::{Scratch, in_repository};

/// The source under a folder, without its tests.
fn source(dir: &Path) -> String {
    let text = |entry: std::io::Result<fs::DirEntry>| match entry.unwrap().path() {
        path if path.is_dir() => source(&path),
        path if path.ends_with("settings.rs") || path.ends_with("tests.rs") => String::new(),
        path => fs::read_to_string(path).unwrap().split("#[cfg(test)]").next().unwrap().to_owned(),
    };
    fs::read_dir(dir).unwrap().map(text).collect()
}

#[test]
fn every_setting_is_read_by_a_role() {
    let roles =
        ["server", "selfplay", "optimizer", "evaluator", "lib/config", "lib/worker", "lib/run", "lib/engine"];
    let code = roles.map(|role| source(&in_repository(role).join("src"))).concat();
    for line in Config::default().to_toml().lines().filter(|line| !line.starts_with(['#', '['])) {
        let Some((key, _)) = line.split_once(" = ").filter(|(key, _)| *key != "format") else { continue };
        // The weights of the heads' losses are read all together.
        let is_head_weight = Head::ALL.iter().any(|head| key == format!("{}_weight", head.name()));
        let key = if is_head_weight { "head_weights()" } else { key };
        assert!(
            [format!(".{key}"), format!("{key},"), format!("{key} }}")]
                .iter()
                .any(|read| code.contains(read)),
            "{key}"
        );
    }
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let all = paths.chain(["README.md", "ARCHITECTURE.md", "CONTRIBUTING.md"].map(in_repository));
    all.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_command_in_the_manual_parses() {
    let mut parsed = 0;
    for (path, page) in pages() {
        let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        for line in blocks.flat_map(str::lines).filter(|line| line.starts_with("spar")) {
            let words = shlex::split(line.trim_end_matches('&')).unwrap();
            let Some(program) = spar::programs().into_iter().find(|program| program.get_name() == words[0])
            else {
                continue;
            };
            // A role's server may come from a variable.
            let is_fine = |error: &clap::Error| {
                error.kind() == ErrorKind::MissingRequiredArgument && words[0] != "spar"
            };
            let error = program.try_get_matches_from(&words).err().filter(|error| !is_fine(error));
            assert!(error.is_none(), "{}: {line}: {}", path.display(), error.unwrap());
            parsed += 1;
        }
    }
    assert!(parsed > 40, "{parsed}");
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let anchor = |heading: &str| {
        heading
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = fs::read(if file.is_empty() { path.clone() } else { path.with_file_name(file) });
            let has_section = |text: Vec<u8>| {
                let text = String::from_utf8_lossy(&text);
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                section.is_empty() || headings.any(|line| anchor(line.trim_start_matches('#')) == section)
            };
            assert!(target.is_ok_and(has_section), "{}: {link}", path.display());
        }
    }
}

#[test]
fn there_is_a_man_page_for_every_command_and_completions_for_every_program() {
    let scratch = Scratch::new();
    scratch.succeed("spar help-files share");
    for (name, _) in crate::reference::commands() {
        assert!(
            scratch.read(&format!("share/man/man1/{}.1", name.replace(' ', "-"))).contains(".SH SYNOPSIS")
        );
    }
    let complete = "source share/bash-completion/completions/spar; COMP_WORDS=(spar train --dry); COMP_CWORD=2; \
                    _spar spar --dry train; echo ${COMPREPLY[*]}";
    assert_eq!(scratch.prepare("bash").args(["-c", complete]).output().unwrap().stdout, b"--dry-run\n");
    assert!(scratch.read("share/zsh/site-functions/_spar-selfplay").contains("--inference"));
    assert!(scratch.read("share/fish/vendor_completions.d/spar-server.fish").contains("-l join"));
}

fn read(path: &str) -> String {
    fs::read_to_string(in_repository(path)).unwrap()
}

#[test]
fn the_tutorials_show_the_examples_as_they_are() {
    for (page, example, files) in [
        ("own-game", "hex", ["build.rs", "src/main.rs", "src/hex.rs"]),
        ("dice-and-puzzles", "chance", ["src/main.rs", "src/dozen.rs", "src/lights.rs"]),
    ] {
        let tutorial = read(&format!("docs/{page}.md"));
        for file in files {
            let block = format!("```rust\n{}```", read(&format!("examples/{example}/{file}")));
            assert!(tutorial.contains(&block), "{page}: {file}");
        }
    }
}

#[test]
fn the_fragments_of_games_in_the_manual_come_from_games_that_conform() {
    let squeeze = |code: &str| code.split_whitespace().collect::<String>();
    let games = squeeze(&read("lib/games/tests/general/manual.rs"));
    let tutorial = read("docs/own-game.md");
    let text = tutorial.split_once("## Boards above").unwrap().1.to_owned() + &read("docs/general-game.md");
    let blocks = text.split("```rust\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let fragments: Vec<&str> = blocks.flat_map(|block| block.split("\n\n")).collect();
    assert!(fragments.len() >= 5);
    for fragment in fragments {
        assert!(games.contains(&squeeze(fragment)), "{fragment}");
    }
}
