//! Tells an outside engine's replies from whatever else it prints.

/// The first line of a GTP reply.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum GtpReply {
    /// The text after `=`.
    Success(String),
    /// The whole line, with its `?`.
    Failure(String),
}

pub(super) fn parse_gtp_reply(line: &str) -> Option<GtpReply> {
    match text_after("=", line) {
        Some(text) => Some(GtpReply::Success(text.to_owned())),
        None => text_after("?", line).map(|_| GtpReply::Failure(line.to_owned())),
    }
}

/// The move of NBoard's `=== MOVE[/EVAL[/SECONDS]]`. Edax has spaces for the slashes.
pub(super) fn parse_nboard_move(line: &str) -> Option<String> {
    let name = text_after("===", line)?.split(['/', ' ']).next()?;
    (!name.is_empty()).then(|| name.to_owned())
}

/// None unless the line starts with the marker. A banner's rule or box, such as `=====` or `= Name =`, is no reply.
fn text_after<'a>(marker: &str, line: &'a str) -> Option<&'a str> {
    let rest = line.strip_prefix(marker)?;
    let is_rule = rest.starts_with(|c: char| c.is_ascii_punctuation());
    let is_box = rest.ends_with('=');
    (!is_rule && !is_box).then(|| rest.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn banners_are_no_replies() {
        for line in ["==========", "=-=-=-", "= Engine 1.0 =", "???", "===", "Edax version 4.6", ""] {
            assert_eq!(parse_gtp_reply(line), None, "{line}");
            assert_eq!(parse_nboard_move(line), None, "{line}");
        }
        assert_eq!(parse_gtp_reply("=== Engine 1.0 ==="), None);
    }

    #[test]
    fn replies_are_read_in_each_dialect() {
        for (line, text) in [("=", ""), ("= F5", "F5"), ("=f5", "f5"), ("=\t4", "4")] {
            assert_eq!(parse_gtp_reply(line), Some(GtpReply::Success(text.into())));
        }
        assert_eq!(parse_gtp_reply("? illegal move"), Some(GtpReply::Failure("? illegal move".into())));
        for line in ["=== d6", "=== d6/-1.00/0.5", "=== d6 -1.00 0.0"] {
            assert_eq!(parse_nboard_move(line).as_deref(), Some("d6"));
        }
    }
}
