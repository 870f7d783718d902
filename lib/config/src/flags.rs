//! The values of flags that several programs have.

use std::time::Duration;

use spar_model::CpuBackend;

/// The `--inference` flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
pub enum InferenceSite {
    /// Send positions to the server and its inference servers, which batch them onto their devices
    Server,
    /// Download the models, and run them on this host's CPU
    Local,
}

impl InferenceSite {
    /// What a worker calls its device in the status.
    pub fn device(self) -> String {
        match self {
            Self::Server => "server".into(),
            Self::Local => CpuBackend::best().to_string(),
        }
    }
}

/// Parses the value of `--time`, such as `90s` or `2h30m`.
pub fn parse_time(text: &str) -> Result<Duration, String> {
    const TEN_YEARS: Duration = Duration::from_secs(10 * 366 * 86_400);
    match humantime::parse_duration(text) {
        // `10M` is ten months to the parser, and ten minutes to whoever typed it.
        Ok(_) if text.contains('M') => Err("write minutes as m, such as 10m".into()),
        Ok(time) if (Duration::from_secs(1)..=TEN_YEARS).contains(&time) => Ok(time),
        Ok(_) => Err("it must be from one second to ten years".into()),
        Err(_) => Err("expected a number with a unit, such as 90s, 10m or 2h30m".into()),
    }
}
