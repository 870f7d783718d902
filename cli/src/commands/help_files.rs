//! `spar help-files`: man pages and shell completions, made from the command lines themselves.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

use crate::{commands, files};

#[derive(clap::Args)]
pub struct Args {
    /// The `share` folder to write them in, such as ~/.local/share
    #[arg(value_name = "DIR")]
    share: PathBuf,
}

/// The command lines of `spar` and of its four roles.
pub fn programs() -> [Command; 5] {
    [
        commands::command(),
        spar_server::command(),
        spar_selfplay::command(),
        spar_optimizer::command(),
        spar_evaluator::command(),
    ]
}

fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    files::write(Some(path), |out| Ok(fill(out)?))
}

/// A page for a command, and for each of its subcommands.
fn write_pages(command: &Command, folder: &Path) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone()).source(concat!("spar ", env!("CARGO_PKG_VERSION")));
    write(&folder.join(page.get_filename()), |out| page.render(out))?;
    for subcommand in command.get_subcommands() {
        write_pages(subcommand, folder)?;
    }
    Ok(())
}

pub fn run(Args { share }: &Args) -> Result<()> {
    for program in programs() {
        let name = program.get_name().to_owned();
        for (shell, path) in [
            (Shell::Bash, format!("bash-completion/completions/{name}")),
            (Shell::Fish, format!("fish/vendor_completions.d/{name}.fish")),
            (Shell::Zsh, format!("zsh/site-functions/_{name}")),
        ] {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut program.clone(), &name, &mut script);
            write(&share.join(path), |out| out.write_all(&script))?;
        }
        let mut program = program.disable_help_subcommand(true);
        program.build();
        write_pages(&program, &share.join("man/man1"))?;
    }
    Ok(writeln!(
        io::stdout(),
        "wrote man pages and completions for bash, fish and zsh in {}",
        share.display()
    )?)
}
