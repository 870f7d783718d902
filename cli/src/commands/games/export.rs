//! `spar games export`: a run's training games, or those that its champions lost to weak baselines.

use std::path::PathBuf;

use anyhow::Result;
use spar_api::{Generation, UpsetGame, frames::StoredGame};
use spar_games::{
    Action, Outcome, Rules,
    notation::{Reason, Tags, Termination, WrittenGame},
};
use spar_run::RunReader;
use spar_search::Registry;

use super::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// The run's directory; it may be training
    #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
    run: PathBuf,
    /// Write the latest games that its champions lost to far weaker baselines, in place of its training games
    #[arg(long)]
    upsets: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let run = RunReader::open(&args.run)?;
    let rules = run.game(registry)?.rules;
    if !args.upsets {
        let games = run.games()?.map(|stored| training_game(stored?, &rules));
        return args.output.write(&rules, games);
    }
    let upsets = run.ladder()?.upset_games;
    if upsets.is_empty() {
        eprintln!("{} has no upsets: no weak baseline has beaten its latest champions", args.run.display());
    }
    let games = upsets.iter().rev().map(|upset| Ok(upset_game(upset, &rules)));
    args.output.write_with_players(&rules, games)
}

fn player_name(generation: Generation) -> String {
    format!("spar generation {generation}")
}

fn training_game(stored: StoredGame, rules: &Rules) -> Result<WrittenGame> {
    let player = stored.generation.map(player_name);
    let event = Some(if player.is_some() { "self-play" } else { "imported" }.to_owned());
    let record = stored.record;
    let termination = record.adjudication.map(|outcome| {
        let reason = if outcome == Outcome::Draw { Reason::Agreement } else { Reason::Resignation };
        Termination { outcome, reason }
    });
    let start = record.start_position(rules)?;
    let comment = Some(format!("game {}", stored.index));
    let tags = Tags { event, comment, termination, position: record.start, ..Tags::default() };
    let moves = record.moves.iter().map(|step| step.action).collect();
    Ok(WrittenGame { start, moves, tags: tags.with_players(vec![player; rules.players()]) })
}

fn upset_game(upset: &UpsetGame, rules: &Rules) -> WrittenGame {
    let player =
        |seat| if seat == upset.seat { player_name(upset.generation) } else { upset.opponent.clone() };
    let players: Vec<_> = (0..rules.players()).map(player).map(Some).collect();
    let is_solo = rules.players() == 1;
    let comment = is_solo.then(|| format!("{} earned more with the same luck", upset.opponent));
    let tags = Tags { event: Some("spot check".into()), comment, ..Tags::default() }.with_players(players);
    WrittenGame { start: rules.start(), moves: upset.moves.iter().copied().map(Action).collect(), tags }
}
