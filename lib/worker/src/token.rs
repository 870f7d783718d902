//! The secret that a run's processes share.

use std::{
    env, fmt,
    io::{self, Write},
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use anyhow::Context;
use subtle::ConstantTimeEq;

use spar_api::TOKEN_VARIABLE;
use spar_config::{ConfigError, read_text};
use spar_files::{Readers, write_atomically};

const MAX_BYTES: usize = 1024;

/// A bearer token. It has no `Display`, and its `Debug` shows nothing of it.
#[derive(Clone)]
pub struct Token(Arc<str>);

impl Token {
    /// 256 bits from the operating system.
    pub fn random() -> io::Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(hex::encode(bytes).into()))
    }

    /// Reads a file that holds a token and nothing else, however an editor saved it.
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = read_text(path, "token file")?;
        text.parse().map_err(|why: &str| ConfigError::new(&path.display().to_string(), why))
    }

    /// Reads a token file. If there is none, it first creates one with a random token, which only its owner can read.
    pub fn read_or_create(path: &Path) -> anyhow::Result<Self> {
        if !path.exists() {
            let fill = |file: &mut dyn Write| Ok(writeln!(file, "{}", Self::random()?.expose())?);
            write_atomically(path, Readers::OwnerOnly, fill)
                .with_context(|| format!("cannot write a new token to {}", path.display()))?;
        }
        Ok(Self::read(path)
            .map_err(|error| error.with_advice("correct the file, or delete it to get a new token"))?)
    }

    /// Whether `offered` is this token. The time taken does not depend on how much of it is right.
    pub fn matches(&self, offered: &[u8]) -> bool {
        self.0.as_bytes().ct_eq(offered).into()
    }

    /// The secret itself, for a header or a child's environment.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if !(1..=MAX_BYTES).contains(&text.len()) || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("a token is one word of 1 to 1024 printable ASCII characters");
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

/// Where a process finds the token. No flag takes the token itself, since anyone can read a process's arguments.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct TokenArgs {
    /// A file that holds the run's token; without this, $SPAR_TOKEN holds the token itself
    #[arg(long, value_name = "FILE", env = "SPAR_TOKEN_FILE")]
    pub token_file: Option<PathBuf>,
}

impl TokenArgs {
    /// The token, if one is given. An empty variable gives none.
    pub fn read(&self) -> Result<Option<Token>, ConfigError> {
        if let Some(path) = &self.token_file {
            return Token::read(path).map(Some);
        }
        let text = env::var_os(TOKEN_VARIABLE).filter(|text| !text.is_empty());
        let parsed = text.map(|text| text.to_string_lossy().parse::<Token>()).transpose();
        parsed.map_err(|why| ConfigError::new(TOKEN_VARIABLE, why))
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    #[test]
    fn a_made_token_is_private_stays_the_same_and_never_prints() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("token");
        let token = Token::read_or_create(&path).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(Token::read_or_create(&path).unwrap().matches(token.expose().as_bytes()));
        assert!(!token.matches(&token.expose().as_bytes()[..63]) && !token.matches(b""));
        assert!(!token.matches(Token::random().unwrap().expose().as_bytes()));
        assert!(!format!("{token:?}").contains(token.expose()));
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved_and_a_wrong_one_is_not_quoted() {
        let dir = tempfile::tempdir().unwrap();
        let read = |bytes: &[u8]| {
            fs::write(dir.path().join("token"), bytes).unwrap();
            Token::read(&dir.path().join("token"))
        };
        let utf16: Vec<u8> = "\u{feff}sesame\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [b"sesame".as_slice(), b"\xef\xbb\xbfsesame\r\n", b"\n sesame \n\n", &utf16] {
            assert_eq!(read(saved).unwrap().expose(), "sesame");
        }
        for wrong in [b"".as_slice(), b"open sesame", b"sesame\nsesame"] {
            assert!(!read(wrong).unwrap_err().to_string().contains("sesame"));
        }
    }
}
