//! Parses a program's command line. In the Python package, that also loads the code which it names.

use clap::{Arg, ArgMatches, Command, Parser};
use spar_config::ConfigError;
use spar_encoding::is_in_python;
use spar_interpreter::Interpreter;

use crate::process;

/// Each flag that names code, with its help where a command does not have that flag anyway.
const CODE_FLAGS: [(&str, &str); 2] = [
    ("game", "Where the game's class is, if no run's directory says so"),
    ("network", "Where the network's class is, if no run's directory says so"),
];

/// The program's flags. It exits if they are wrong.
pub fn parse<Args: Parser>() -> Args {
    Args::from_arg_matches(&matches(Args::command())).unwrap_or_else(|error| error.exit())
}

/// The same, for a program that needs to know where each value came from.
pub fn matches(command: Command) -> ArgMatches {
    let Some(python) = spar_interpreter::get() else { return command.get_matches() };
    let matches = with_code_flags(command).get_matches_from(python.args());
    if let Err(error) = load_code(python, &matches) {
        process::exit_code(Err(error.into()));
        std::process::exit(2);
    }
    matches
}

/// Gives `--game` and `--network` to every command that lacks them, since any may be handed a bare model file.
fn with_code_flags(mut command: Command) -> Command {
    if command.has_subcommands() {
        return command.mut_subcommands(with_code_flags);
    }
    for (flag, help) in CODE_FLAGS {
        if !command.get_arguments().any(|arg| arg.get_id() == flag) {
            let arg = Arg::new(flag).long(flag).value_name("FILE.py:CLASS").help(help);
            command = command.arg(arg.help_heading("Python"));
        }
    }
    command
}

fn load_code(python: &dyn Interpreter, matches: &ArgMatches) -> Result<(), ConfigError> {
    if let Some((_, matches)) = matches.subcommand() {
        return load_code(python, matches);
    }
    let value = |flag| matches.try_get_one::<String>(flag).ok().flatten();
    if let Some(game) = value("game").filter(|game| is_in_python(game) || game.ends_with(".py")) {
        python.load_game(game).map_err(|error| ConfigError::new("--game", format!("{error:#}")))?;
    }
    if let Some(network) = value("network") {
        python.load_network(network).map_err(|error| ConfigError::new("--network", format!("{error:#}")))?;
    }
    Ok(())
}
