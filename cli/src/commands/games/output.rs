//! The flags that choose where games are written and in which format, and the writing.

use std::path::PathBuf;

use anyhow::Result;
use spar_games::{
    Rules,
    notation::{self, Format, WrittenGame},
};

use crate::files;

#[derive(Clone, Copy, clap::ValueEnum)]
enum OutputFormat {
    Transcript,
    Ggf,
    Pgn,
    Csv,
    Sgf,
    Epd,
}

#[derive(clap::Args)]
pub struct Output {
    /// The format to write
    #[arg(long, visible_alias = "format", default_value = "transcript")]
    to: OutputFormat,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Output {
    pub fn write(&self, rules: &Rules, games: impl Iterator<Item = Result<WrittenGame>>) -> Result<()> {
        let texts = games.map(|game| Ok(notation::write_game(&game?, rules, self.format())?));
        self.write_texts(rules, texts)
    }

    /// The same, but a transcript, which has no tags, names the players in a comment above each game.
    pub fn write_with_players(
        &self,
        rules: &Rules,
        games: impl Iterator<Item = Result<WrittenGame>>,
    ) -> Result<()> {
        if !matches!(self.to, OutputFormat::Transcript) {
            return self.write(rules, games);
        }
        let texts = games.map(|game| {
            let game = game?;
            let moves = notation::write_game(&game, rules, Format::Transcript)?;
            Ok(players_comment(&game, rules) + &moves)
        });
        self.write_texts(rules, texts)
    }

    fn format(&self) -> Format {
        match self.to {
            OutputFormat::Transcript => Format::Transcript,
            OutputFormat::Ggf => Format::Ggf,
            OutputFormat::Pgn => Format::Pgn,
            OutputFormat::Csv => Format::Csv,
            OutputFormat::Sgf => Format::Sgf,
            OutputFormat::Epd => Format::Epd,
        }
    }

    fn write_texts(&self, rules: &Rules, texts: impl Iterator<Item = Result<String>>) -> Result<()> {
        files::write(self.output.as_deref(), |out| {
            out.write_all(notation::file_header(rules, self.format()).as_bytes())?;
            for text in texts {
                out.write_all(text?.as_bytes())?;
            }
            Ok(())
        })
    }
}

/// A line such as `# greedy vs spar generation 12`, in the order of the seats.
fn players_comment(game: &WrittenGame, rules: &Rules) -> String {
    let players: Vec<_> = (0..rules.players()).map(|seat| game.tags.player(seat).unwrap_or("?")).collect();
    let remark = game.tags.comment.as_ref().map(|comment| format!(": {comment}")).unwrap_or_default();
    let text = players.join(" vs ") + &remark;
    format!("# {}\n", text.replace(char::is_control, " "))
}
