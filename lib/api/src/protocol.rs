//! The version of the routes and their frames, which every request states.

use std::fmt;

use crate::{ApiError, ErrorCode, RecordVersion};

/// The header that holds a request's [`ProtocolVersion`]. It is on every request, and not only on the first, because a
/// server may be replaced while its workers keep running.
pub const PROTOCOL_HEADER: &str = "spar-protocol";

/// A version of the routes and their frames. A server answers each request in the version that the request states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
#[repr(u32)]
pub enum ProtocolVersion {
    /// Spoken since spar 0.1.0.
    V1 = 1,
    /// The same routes, with games that may be adjudicated or have another start.
    V2 = 2,
}

impl ProtocolVersion {
    /// The version that this build's clients speak. Its server also answers every earlier one.
    pub const CURRENT: Self = Self::V2;

    /// The number in [`PROTOCOL_HEADER`].
    pub const fn number(self) -> u32 {
        self as u32
    }

    /// The version of a request that has this value of [`PROTOCOL_HEADER`]. Without the header, it is the first.
    pub fn from_header(value: Option<&[u8]>) -> Result<Self, ApiError> {
        let Some(value) = value else { return Ok(Self::V1) };
        let number = str::from_utf8(value).ok().and_then(|text| text.parse::<u32>().ok());
        let Some(number) = number.filter(|&number| number > 0) else {
            let message = "Spar-Protocol must be a version's number".into();
            return Err(ApiError { code: ErrorCode::BadRequest, message });
        };
        Self::from_repr(number).ok_or_else(|| ApiError {
            code: ErrorCode::WrongRun,
            message: format!(
                "the request is in protocol {number}, and this server speaks up to {}; upgrade the server",
                Self::CURRENT
            ),
        })
    }

    /// How the games in this version's frames are encoded.
    pub fn record_version(self) -> RecordVersion {
        match self {
            Self::V1 => RecordVersion::V1,
            Self::V2 => RecordVersion::V2,
        }
    }
}

impl fmt::Display for ProtocolVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_in_the_version_that_it_states_or_else_in_the_first() {
        let read = |value: &str| ProtocolVersion::from_header(Some(value.as_bytes()));
        assert_eq!(ProtocolVersion::from_header(None).unwrap(), ProtocolVersion::V1);
        assert_eq!(read(&ProtocolVersion::CURRENT.to_string()).unwrap(), ProtocolVersion::CURRENT);
        for wrong in ["", "0", "-1", "one"] {
            assert_eq!(read(wrong).unwrap_err().code, ErrorCode::BadRequest);
        }
        let newer = read(&(ProtocolVersion::CURRENT.number() + 1).to_string()).unwrap_err();
        assert!(newer.message.ends_with("upgrade the server"), "{newer}");
    }
}
