//! Whether a worker that asks to join can work for this run.

use spar_api::{ErrorCode, Hello, Role};
use spar_games::{Rules, general::split_options};
use spar_worker::Endpoint;

use crate::error::{HttpError, Result};

/// Fails if the greeting is malformed, or the worker does not have the run's game.
pub(crate) fn check_hello(hello: &Hello, rules: &Rules) -> Result<()> {
    // These names are printed on terminals.
    let mut names = [&hello.host, &hello.device].into_iter().chain(&hello.address).chain(hello.games.keys());
    if names.any(|name| name.len() > 255 || name.contains(char::is_control)) {
        return Err(HttpError::bad_request(
            "a name or an address is at most 255 bytes, with no control characters",
        ));
    }
    let has_address = hello.address.as_ref().map(|address| address.parse::<Endpoint>().is_ok());
    if has_address != (hello.role == Role::Inference).then_some(true) {
        return Err(HttpError::bad_request(
            "an inference server gives its URL as its address, and no other role has one",
        ));
    }
    let game = rules.name;
    let geometry = rules.geometry;
    let theirs = match hello.games.get(game) {
        Some(theirs) if *theirs != geometry => format!("encodes it in another way than as {geometry}"),
        // The worker compares the geometry itself, once it has been told the options.
        None if hello.games.contains_key(split_options(game).0) => return Ok(()),
        // The same goes for a game of OpenSpiel's, which a worker loads only once it knows the name.
        None if rules.is_in_python() => return Ok(()),
        None if !hello.games.is_empty() => {
            format!("plays only {}", hello.games.keys().map(String::as_str).collect::<Vec<_>>().join(", "))
        }
        _ => return Ok(()),
    };
    Err(HttpError::new(ErrorCode::WrongRun, format!("this run's game is {game}, and the worker {theirs}")))
}
