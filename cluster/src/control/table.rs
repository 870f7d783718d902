//! The table of hosts and their jobs that the commands print.

use std::io::{self, Write};

use super::cluster::HostReply;
use crate::messages::{Condition, RESTART_NOTE, Report};

pub(crate) fn print_roles(replies: &[HostReply]) -> io::Result<()> {
    write_roles(&mut io::stdout().lock(), replies)
}

fn write_roles(out: &mut impl Write, replies: &[HostReply]) -> io::Result<()> {
    let host_width = replies.iter().map(|(host, _)| host.len()).max().unwrap_or(0);
    let roles = replies.iter().flat_map(|(_, reports)| reports.iter().flatten());
    let name_width = roles.map(|role| role.name.len()).max().unwrap_or(0);
    let describe = |Report { name, state, restarts, log }: &Report| {
        let restarts = if *restarts > 0 { format!(" (restarts: {restarts})") } else { String::new() };
        let cause = log.iter().rfind(|line| !line.starts_with(RESTART_NOTE)).or(log.last());
        let cause = cause.filter(|_| matches!(state, Condition::Failed | Condition::Restarting));
        let cause = cause.map(|line| format!(": {line}"));
        format!("{name:<name_width$}  {state}{restarts}{}", cause.unwrap_or_default())
    };
    for (host, reports) in replies {
        let lines = match reports {
            Ok(reports) if reports.is_empty() => vec!["nothing has been started".to_owned()],
            Ok(reports) => reports.iter().map(describe).collect(),
            Err(error) => vec![format!("{error:#}")],
        };
        for line in &lines {
            writeln!(out, "{host:<host_width$}  {}", printable(line))?;
        }
    }
    Ok(())
}

/// Blanks control characters, so that text from a host cannot send escape sequences to the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_fit_the_longest_names() {
        let role =
            |name: &str| Report { name: name.into(), state: Condition::Running, restarts: 0, log: vec![] };
        let replies =
            [("a".into(), Ok(vec![role("server")])), ("bcd".into(), Ok(vec![role("tunnel-to-gpu")]))];
        let mut table = Vec::new();
        write_roles(&mut table, &replies).unwrap();
        assert_eq!(table, b"a    server         running\nbcd  tunnel-to-gpu  running\n");
    }
}
