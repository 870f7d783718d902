//! Reads a line as a request.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::{MAX_SIMULATIONS, protocols::process::quote};

const EXAMPLE: &str = r#"{"moves": []}"#;

/// A request's members, each still as its text, so that the `id` survives a fault in any other.
pub(super) struct Members<'a>(BTreeMap<String, &'a RawValue>);

pub(super) struct Request {
    /// Where the moves begin, if not at the game's start.
    pub position: Option<String>,
    pub moves: Vec<String>,
    pub sims: Option<u32>,
}

impl<'a> Members<'a> {
    pub fn parse(line: &'a str) -> Result<Self, String> {
        let invalid = |why| format!("the line is not a JSON object such as {EXAMPLE}: {why}");
        // The parser's message would quote the whole of a line that is one string.
        if !line.starts_with('{') {
            return Err(invalid(format!("it is {}", quote(line))));
        }
        serde_json::from_str(line).map(Self).map_err(|why| invalid(why.to_string()))
    }

    pub fn take_id(&mut self) -> Option<&'a RawValue> {
        self.0.remove("id")
    }

    /// A member that is `null` counts as absent.
    fn take<T: DeserializeOwned>(&mut self, key: &str, expected: &str) -> Result<Option<T>, String> {
        let Some(raw) = self.0.remove(key) else { return Ok(None) };
        serde_json::from_str(raw.get()).map_err(|_| format!("\"{key}\" must be {expected}"))
    }

    pub fn into_request(mut self) -> Result<Request, String> {
        let moves = self.take("moves", "an array of strings, with a move's name in each")?;
        let position = self.take("position", "a string")?;
        let sims_range = format!("a whole number from 0 to {MAX_SIMULATIONS}");
        let sims = self.take("sims", &sims_range)?;
        if sims > Some(MAX_SIMULATIONS) {
            return Err(format!("\"sims\" must be {sims_range}"));
        }
        if let Some(unknown) = self.0.keys().next() {
            return Err(format!(
                "there is no key {}; the keys are moves, position, sims and id",
                quote(unknown)
            ));
        }
        if moves.is_none() && position.is_none() {
            return Err(format!("\"moves\" is missing; for the start of the game, send {EXAMPLE}"));
        }
        Ok(Request { position, moves: moves.unwrap_or_default(), sims })
    }
}
