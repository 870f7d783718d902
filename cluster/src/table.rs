//! What the hosts have said, for a terminal.

use std::io::{self, Write};

use crate::{
    commands::Answer,
    jobs::Report,
    supervisor::{Condition, RESTART_NOTE},
};

/// Of a log's end: a job's last line, and its supervisor's note of the restart.
pub(crate) const CAUSE_LINES: usize = 2;

pub(crate) fn print_roles(answers: &[Answer]) -> io::Result<()> {
    write_roles(&mut io::stdout().lock(), answers)
}

fn write_roles(out: &mut impl Write, answers: &[Answer]) -> io::Result<()> {
    let host_width = answers.iter().map(|(host, _)| host.len()).max().unwrap_or(0);
    let roles = answers.iter().flat_map(|(_, reports)| reports.iter().flatten());
    let name_width = roles.map(|role| role.name.len()).max().unwrap_or(0);
    let describe = |Report { name, state, restarts, log }: &Report| {
        let restarts = if *restarts > 0 { format!(" (restarts: {restarts})") } else { String::new() };
        let cause = log.iter().rfind(|line| !line.starts_with(RESTART_NOTE)).or(log.last());
        let cause = cause.filter(|_| matches!(state, Condition::Failed | Condition::Restarting));
        let (state, cause) = (format!("{state:?}").to_lowercase(), cause.map(|line| format!(": {line}")));
        format!("{name:<name_width$}  {state}{restarts}{}", cause.unwrap_or_default())
    };
    for (host, reports) in answers {
        let lines = match reports {
            Ok(reports) if reports.is_empty() => vec!["nothing has been started".to_owned()],
            Ok(reports) => reports.iter().map(describe).collect(),
            Err(error) => vec![format!("{error:#}")],
        };
        lines.iter().try_for_each(|line| writeln!(out, "{host:<host_width$}  {}", printable(line)))?;
    }
    Ok(())
}

/// What comes from a host must not steer the terminal.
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
        let answers =
            [("a".into(), Ok(vec![role("server")])), ("bcd".into(), Ok(vec![role("tunnel-to-gpu")]))];
        let mut table = Vec::new();
        write_roles(&mut table, &answers).unwrap();
        assert_eq!(table, b"a    server         running\nbcd  tunnel-to-gpu  running\n");
    }
}
