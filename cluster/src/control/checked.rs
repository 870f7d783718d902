//! The kinds of text that a cluster file holds, each checked as it is parsed.

use std::{fmt, net::Ipv6Addr};

use serde::{
    Deserialize, Deserializer,
    de::{self, Visitor},
};
use spar_api::TOKEN_VARIABLE;
use spar_config::parse_time;

use crate::agent::state_dir::is_word;

/// Refuses a string while the parser is still at it, so that the error has its line and not its list's.
struct Checker {
    check: fn(&str) -> bool,
    needs: &'static str,
}

impl Visitor<'_> for Checker {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.needs)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<String, E> {
        if !(self.check)(text) {
            return Err(E::custom(format!("{:?} is not {}", excerpt(text), self.needs)));
        }
        Ok(text.to_owned())
    }
}

/// Declares a string that only takes what `check` lets through.
macro_rules! checked {
    ($($name:ident: |$text:ident| $check:expr, $needs:literal;)+) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) struct $name(pub String);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Checker { check: |$text| $check, needs: $needs }).map(Self)
            }
        }
    )+};
}

checked! {
    Name: |text| is_word(text), "a name of letters, digits and _ . -";
    // ssh pastes these into a ProxyCommand, which a shell reads.
    Login: |text| text.split_once('@').map_or(is_host(text), |(user, host)| is_word(user) && is_host(host)),
        "HOST or USER@HOST; a port goes in ssh_port";
    Address: |text| is_host(text), "a host's name or IP address";
    Text: |text| !text.is_empty() && !text.contains(char::is_control), "a line of text";
    Value: |text| !text.contains(char::is_control), "a line of text";
    Device: |text| ["auto", "cpu", "cuda"].contains(&text)
        || text.strip_prefix("cuda:").is_some_and(|index| index.parse::<u16>().is_ok()),
        "auto, cpu, cuda or cuda:N";
    Time: |text| parse_time(text).is_ok(), "a time such as 90s, 10m or 2h30m";
    Variable: |text| is_word(text) && !text.starts_with(TOKEN_VARIABLE),
        "the name of a variable, other than the token's";
}

/// As much of a text as an error should quote.
pub(crate) fn excerpt(text: &str) -> String {
    text.chars().take(60).collect()
}

fn is_host(text: &str) -> bool {
    is_word(text) || text.parse::<Ipv6Addr>().is_ok()
}
