//! What a command line says of an outside UCI engine: its options, and how long it may think.

use std::{fmt, time::Duration};

use crate::engine::limits::parse_move_time;

const DEFAULT_MOVE_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct UciSettings {
    /// Names and values, for `setoption`.
    pub options: Vec<(String, String)>,
    pub move_time: Option<Duration>,
    nodes: Option<u64>,
    depth: Option<u64>,
}

impl UciSettings {
    /// Takes `,option.NAME=VALUE`, `,move-time=T`, `,nodes=N` and `,depth=N` off the end of a command.
    pub fn split_off(mut text: &str) -> Result<(&str, Self), String> {
        let mut settings = Self::default();
        while let Some((rest, setting)) = text.rsplit_once(',')
            && let Some((key, value)) = setting.split_once('=')
        {
            let count = || {
                value.parse().ok().filter(|&count| count > 0).ok_or(format!("{key} must be a number above 0"))
            };
            match (key, key.strip_prefix("option.")) {
                ("move-time", _) => settings.move_time = Some(parse_move_time(value)?),
                ("nodes", _) => settings.nodes = Some(count()?),
                ("depth", _) => settings.depth = Some(count()?),
                (_, Some(_)) if setting.contains(char::is_control) => {
                    return Err("an option cannot hold control characters".into());
                }
                (_, Some(name)) => settings.options.insert(0, (name.into(), value.into())),
                // The comma belongs to one of the command's arguments.
                _ if rest.contains(char::is_whitespace) => break,
                _ => {
                    return Err(format!(
                        "{setting:?} is not option.NAME=VALUE, move-time=DURATION, nodes=N or depth=N"
                    ));
                }
            }
            text = rest;
        }
        // Engines ignore the first of these without the second.
        if settings.has_option("UCI_Elo") && !settings.has_option("UCI_LimitStrength") {
            settings.options.insert(0, ("UCI_LimitStrength".into(), "true".into()));
        }
        Ok((text, settings))
    }

    fn has_option(&self, wanted: &str) -> bool {
        self.options.iter().any(|(name, _)| name.eq_ignore_ascii_case(wanted))
    }

    /// Whether it says how long the engine may think.
    pub fn has_limit(&self) -> bool {
        self.move_time.is_some() || self.nodes.is_some() || self.depth.is_some()
    }

    pub fn go_command(&self) -> String {
        let move_time = self.move_time.or((!self.has_limit()).then_some(DEFAULT_MOVE_TIME));
        let limits = [
            ("movetime", move_time.map(|time| time.as_millis() as u64)),
            ("nodes", self.nodes),
            ("depth", self.depth),
        ];
        let given = limits.into_iter().filter_map(|(name, limit)| Some(format!(" {name} {}", limit?)));
        format!("go{}", String::from_iter(given))
    }
}

/// Part of the engine's fingerprint.
impl fmt::Display for UciSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", serde_json::json!(self.options), self.go_command())
    }
}
