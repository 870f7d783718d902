//! `up`, `status`, `logs` and `down`.

use std::{
    io::{self, Write},
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use anyhow::{Result, ensure};
use serde_json::json;
use spar_protocol::{Client, Endpoint, TOKEN_VARIABLE, TokenArgs, api::Status, config::ConfigError};
use spar_search::Registry;

use crate::{
    Command,
    agent::{Action, SETTLING},
    file::ClusterFile,
    jobs::{Job, Report},
    layout::{Layout, SERVER},
    ssh::{MAX_LOGINS, Target},
    state::{ClusterDir, Started},
    supervisor::Condition,
    table::{CAUSE_LINES, print_roles, printable},
    tunnels::HERE,
};

/// A host's name, and its reports or why there are none.
pub(crate) type Answer = (String, Result<Vec<Report>>);

pub(crate) struct Cluster {
    pub file: ClusterFile,
    pub layout: Layout,
    pub dir: ClusterDir,
    /// What `up` did last.
    pub started: Started,
    dry_run: bool,
}

/// Carries out a subcommand. A host that fails is reported, and fails the command once the others are done.
pub fn run(command: &Command, registry: &Registry) -> Result<()> {
    let (Command::Up { cluster: args, .. }
    | Command::Status { cluster: args, .. }
    | Command::Logs { cluster: args, .. }
    | Command::Down { cluster: args }) = command;
    // A slip in the run's settings must not keep anyone from stopping the cluster.
    let file = ClusterFile::read(&args.file, matches!(command, Command::Up { .. }).then_some(registry))?;
    let dir = ClusterDir::new(&file.name.0)?;
    let changes_it = matches!(command, Command::Up { .. } | Command::Down { .. }) && !args.dry_run;
    let _lock = changes_it.then(|| dir.lock()).transpose()?;
    let mut cluster =
        Cluster { layout: Layout::of(&file), started: dir.started()?, dir, file, dry_run: args.dry_run };
    let answers = match command {
        Command::Up { token, forget, .. } => cluster.up(token, *forget)?,
        Command::Status { json, .. } => cluster.status(*json)?,
        Command::Logs { lines, host, role, .. } => cluster.logs(*lines, host.as_deref(), role.as_deref())?,
        Command::Down { .. } => cluster.down()?,
    };
    let must_run = matches!(command, Command::Up { .. } | Command::Status { .. });
    let is_ill = |report: &Report| {
        !matches!(report.state, Condition::Running | Condition::Finished | Condition::Stopped)
    };
    let has_failed =
        |(_, reports): &&Answer| reports.as_ref().map_or(true, |all| must_run && all.iter().any(is_ill));
    let is_listed =
        |name: &&str| *name == HERE || cluster.layout.hosts.iter().any(|host| host.target.name() == *name);
    let (failed, dropped): (Vec<&str>, Vec<&str>) =
        answers.iter().filter(has_failed).map(|(host, _)| host.as_str()).partition(is_listed);
    for host in dropped {
        tracing::warn!(
            "{host} is no longer in the file, but has not been stopped; `up --forget` gives up on it"
        );
    }
    ensure!(failed.is_empty(), "not all is well on {}", failed.join(", "));
    Ok(())
}

impl Cluster {
    fn up(&mut self, token: &TokenArgs, forget: bool) -> Result<Vec<Answer>> {
        let (given, local_ports) = (token.read()?, self.local_ports()?);
        let tunnels: Vec<Job> =
            self.layout.hosts.iter().filter_map(|host| self.tunnel(host, &local_ports)).collect();
        if self.dry_run {
            let mut out = io::stdout().lock();
            for host in &self.layout.hosts {
                let call = host.target.call(&self.file.name.0, Action::Up(Vec::new()));
                writeln!(
                    out,
                    "{call}\n  # {} keeps these running, with the token in their environment:",
                    host.target.agent
                )?;
                host.jobs.iter().try_for_each(|job| writeln!(out, "  {job}"))?;
            }
            tunnels.iter().try_for_each(|tunnel| writeln!(out, "{tunnel}"))?;
            return Ok(Vec::new());
        }
        let token = given.map_or_else(|| self.dir.token(), Ok)?;
        let mut started = Started { hosts: self.targets(), local_ports };
        if forget {
            started.hosts.truncate(self.layout.hosts.len());
        }
        let dropped = self.ask(&started.hosts[self.layout.hosts.len()..], |_| Action::Down);
        started.hosts.retain(|target| {
            !dropped.iter().any(|(host, reports)| *host == target.name() && reports.is_ok())
        });
        // Before anything starts, so that nothing can run which `down` does not know of.
        self.dir.remember(&started)?;
        self.started = started;
        let mut answers = self.ask(&self.started.hosts[..self.layout.hosts.len()], |index| {
            let mut jobs = self.layout.hosts[index].jobs.clone();
            jobs.iter_mut()
                .for_each(|job| drop(job.env.insert(TOKEN_VARIABLE.into(), token.expose().into())));
            Action::Up(jobs)
        });
        if self.dir.tunnels().converge(&tunnels)? {
            thread::sleep(SETTLING);
        }
        answers.extend(dropped.into_iter().chain(self.tunnel_reports(CAUSE_LINES)));
        print_roles(&answers)?;
        self.url().iter().try_for_each(|url| writeln!(io::stdout(), "dashboard: {url}"))?;
        Ok(answers)
    }

    fn status(&self, json: bool) -> Result<Vec<Answer>> {
        let lines = if json { 1 } else { CAUSE_LINES };
        let mut answers = self.ask(&self.targets(), |_| Action::Report(lines));
        if self.dry_run {
            return Ok(answers);
        }
        answers.extend(self.tunnel_reports(lines));
        let ask = |url: &String| {
            Client::impatient(&url.parse::<Endpoint>().ok()?).ok()?.get::<Status>("status").ok()
        };
        let (url, mut out) = (self.url(), io::stdout());
        let status = url.as_ref().and_then(ask);
        if json {
            let host = |(host, reports): &Answer| match reports {
                Ok(reports) => json!({"host": host, "roles": reports}),
                Err(error) => json!({"host": host, "roles": [], "error": error.to_string()}),
            };
            let hosts: Vec<_> = answers.iter().map(host).collect();
            writeln!(out, "{}", json!({"hosts": hosts, "url": url, "run": status}))?;
            return Ok(answers);
        }
        print_roles(&answers)?;
        if let Some((url, Status { state, games, step, champion, .. })) = url.zip(status) {
            writeln!(out, "run: {state}, {games} games, step {step}, champion {champion}\ndashboard: {url}")?;
        }
        Ok(answers)
    }

    fn logs(&self, lines: usize, host: Option<&str>, role: Option<&str>) -> Result<Vec<Answer>> {
        let mut targets = self.targets();
        targets.retain(|target| host.is_none_or(|host| host == target.name()));
        if targets.is_empty() && host != Some(HERE) {
            return Err(ConfigError::new("--host", "the cluster has no such host").into());
        }
        let mut answers = self.ask(&targets, |_| Action::Report(lines));
        answers.extend(
            self.tunnel_reports(lines).filter(|_| host.is_none_or(|host| host == HERE) && !self.dry_run),
        );
        let mut out = io::stdout().lock();
        for (host, reports) in &answers {
            if let Err(error) = reports {
                tracing::warn!("{host}: {}", printable(&error.to_string()));
            }
            let is_wanted = |report: &&Report| role.is_none_or(|role| report.name.starts_with(role));
            for report in reports.iter().flatten().filter(is_wanted) {
                let print = |line: &String| {
                    writeln!(out, "{}", printable(&format!("{host} {} | {line}", report.name)))
                };
                report.log.iter().try_for_each(print)?;
            }
        }
        Ok(answers)
    }

    /// The server's host goes last, and the tunnels after it, so that the others can still save.
    fn down(&self) -> Result<Vec<Answer>> {
        let serves = |target: &Target| {
            self.layout
                .hosts
                .iter()
                .any(|host| host.target == *target && host.jobs.iter().any(|job| job.name == SERVER))
        };
        let (last, first): (Vec<_>, Vec<_>) = self.targets().into_iter().partition(serves);
        let answers: Vec<Answer> =
            [first, last].iter().flat_map(|hosts| self.ask(hosts, |_| Action::Down)).collect();
        if !self.dry_run {
            self.dir.tunnels().stop_all()?;
            print_roles(&answers)?;
        }
        Ok(answers)
    }

    /// The file's hosts, and then those that were started and have since been taken out of it.
    fn targets(&self) -> Vec<Target> {
        let mut targets: Vec<Target> = self.layout.hosts.iter().map(|host| host.target.clone()).collect();
        let mut dropped = self.started.hosts.clone();
        dropped.retain(|old| targets.iter().all(|target| target.name() != old.name()));
        targets.append(&mut dropped);
        targets
    }

    /// Several at a time, so that a host that does not answer holds up no other. The answers are in the hosts' order.
    fn ask(&self, targets: &[Target], action: impl Fn(usize) -> Action + Sync) -> Vec<Answer> {
        let name = self.file.name.0.as_str();
        if self.dry_run {
            for (index, target) in targets.iter().enumerate() {
                let _ = writeln!(io::stdout(), "{}", target.call(name, action(index)));
            }
            return Vec::new();
        }
        let answers: Vec<OnceLock<Answer>> = targets.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let ask_in_turn = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(target) = targets.get(index) else { break };
                answers[index].get_or_init(|| (target.name(), target.ask(name, action(index))));
            }
        };
        thread::scope(|scope| {
            for _ in 0..MAX_LOGINS {
                scope.spawn(ask_in_turn);
            }
        });
        answers.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}
