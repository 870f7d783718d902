//! `up`, `status`, `logs` and `down`.

use std::{
    io::{self, Write},
    thread,
};

use anyhow::{Result, ensure};
use serde_json::json;
use spar_api::{Status, TOKEN_VARIABLE};
use spar_config::ConfigError;
use spar_search::Registry;
use spar_worker::{Client, Endpoint, Token, TokenArgs};

use super::{
    args::Command,
    cluster::{Cluster, HostReply},
    file::ClusterFile,
    layout::Layout,
    ssh::SshTarget,
    started::Started,
    table::{print_roles, printable},
    tunnels::TUNNELS_HOST,
};
use crate::{
    agent::{state_dir::ClusterDir, timing::SETTLING},
    messages::{AgentAction, CAUSE_LINES, Condition, JobSpec, Report, SERVER},
};

/// Carries out a subcommand. A host that fails is reported, and fails the command once the others are done.
pub fn run(command: &Command, registry: &Registry) -> Result<()> {
    let (Command::Up { cluster: args, .. }
    | Command::Status { cluster: args, .. }
    | Command::Logs { cluster: args, .. }
    | Command::Down { cluster: args }) = command;
    // A mistake in the run's settings must not keep anyone from stopping the cluster.
    let file = ClusterFile::read(&args.file, matches!(command, Command::Up { .. }).then_some(registry))?;
    let dir = ClusterDir::new(&file.name.0)?;
    let changes_it = matches!(command, Command::Up { .. } | Command::Down { .. }) && !args.dry_run;
    let _lock = if changes_it { Some(dir.lock()?) } else { None };
    let mut cluster = Cluster {
        layout: Layout::of(&file),
        started: Started::load(&dir)?,
        dir,
        file,
        dry_run: args.dry_run,
    };
    let replies = match command {
        Command::Up { token, forget, .. } => cluster.up(token, *forget)?,
        Command::Status { json, .. } => cluster.status(*json)?,
        Command::Logs { lines, host, role, .. } => cluster.logs(*lines, host.as_deref(), role.as_deref())?,
        Command::Down { .. } => cluster.down()?,
    };
    let must_run = matches!(command, Command::Up { .. } | Command::Status { .. });
    let is_unhealthy = |report: &Report| {
        !matches!(report.state, Condition::Running | Condition::Finished | Condition::Stopped)
    };
    let has_failed = |(_, reports): &&HostReply| {
        reports.as_ref().map_or(true, |all| must_run && all.iter().any(is_unhealthy))
    };
    let is_listed = |name: &&str| {
        *name == TUNNELS_HOST || cluster.layout.hosts.iter().any(|host| host.target.name() == *name)
    };
    let (failed, dropped): (Vec<&str>, Vec<&str>) =
        replies.iter().filter(has_failed).map(|(host, _)| host.as_str()).partition(is_listed);
    for host in dropped {
        tracing::warn!(
            "{host} is no longer in the file, but has not been stopped; `up --forget` gives up on it"
        );
    }
    ensure!(failed.is_empty(), "not all is well on {}", failed.join(", "));
    Ok(())
}

impl Cluster {
    fn up(&mut self, token: &TokenArgs, forget: bool) -> Result<Vec<HostReply>> {
        let given = token.read()?;
        let local_ports = self.local_ports()?;
        let tunnels: Vec<JobSpec> =
            self.layout.hosts.iter().filter_map(|host| self.tunnel(host, &local_ports)).collect();
        if self.dry_run {
            self.print_plan(&tunnels)?;
            return Ok(Vec::new());
        }
        let token = match given {
            Some(token) => token,
            None => Token::read_or_create(&self.dir.file("token"))?,
        };
        let mut started = Started { hosts: self.targets(), local_ports };
        if forget {
            started.hosts.truncate(self.layout.hosts.len());
        }
        let dropped = self.ask(&started.hosts[self.layout.hosts.len()..], |_| AgentAction::Down);
        started.hosts.retain(|target| {
            !dropped.iter().any(|(host, reports)| *host == target.name() && reports.is_ok())
        });
        // Before anything starts, so that nothing can run which `down` does not know of.
        started.save(&self.dir)?;
        self.started = started;
        let mut replies = self.ask(&self.started.hosts[..self.layout.hosts.len()], |index| {
            let mut jobs = self.layout.hosts[index].jobs.clone();
            for job in &mut jobs {
                job.env.insert(TOKEN_VARIABLE.into(), token.expose().into());
            }
            AgentAction::Up(jobs)
        });
        if self.dir.tunnels().converge(&tunnels)? {
            thread::sleep(SETTLING);
        }
        replies.extend(dropped.into_iter().chain(self.tunnel_reports(CAUSE_LINES)));
        print_roles(&replies)?;
        if let Some(url) = self.url() {
            writeln!(io::stdout(), "dashboard: {url}")?;
        }
        Ok(replies)
    }

    /// Prints what `up` would run.
    fn print_plan(&self, tunnels: &[JobSpec]) -> io::Result<()> {
        let mut out = io::stdout().lock();
        for host in &self.layout.hosts {
            writeln!(out, "{}", host.target.call(&self.file.name.0, AgentAction::Up(Vec::new())))?;
            writeln!(
                out,
                "  # {} keeps these running, with the token in their environment:",
                host.target.agent
            )?;
            for job in &host.jobs {
                writeln!(out, "  {job}")?;
            }
        }
        for tunnel in tunnels {
            writeln!(out, "{tunnel}")?;
        }
        Ok(())
    }

    fn status(&self, json: bool) -> Result<Vec<HostReply>> {
        let lines = if json { 1 } else { CAUSE_LINES };
        let mut replies = self.ask(&self.targets(), |_| AgentAction::Report(lines));
        if self.dry_run {
            return Ok(replies);
        }
        replies.extend(self.tunnel_reports(lines));
        let ask = |url: &String| {
            Client::impatient(&url.parse::<Endpoint>().ok()?).ok()?.get::<Status>("status").ok()
        };
        let url = self.url();
        let mut out = io::stdout();
        let status = url.as_ref().and_then(ask);
        if json {
            let host = |(host, reports): &HostReply| match reports {
                Ok(reports) => json!({"host": host, "roles": reports}),
                Err(error) => json!({"host": host, "roles": [], "error": error.to_string()}),
            };
            let hosts: Vec<_> = replies.iter().map(host).collect();
            writeln!(out, "{}", json!({"hosts": hosts, "url": url, "run": status}))?;
            return Ok(replies);
        }
        print_roles(&replies)?;
        if let Some((url, Status { state, games, step, champion, .. })) = url.zip(status) {
            writeln!(out, "run: {state}, {games} games, step {step}, champion {champion}\ndashboard: {url}")?;
        }
        Ok(replies)
    }

    fn logs(&self, lines: usize, host: Option<&str>, role: Option<&str>) -> Result<Vec<HostReply>> {
        let mut targets = self.targets();
        targets.retain(|target| host.is_none_or(|host| host == target.name()));
        if targets.is_empty() && host != Some(TUNNELS_HOST) {
            return Err(ConfigError::new("--host", "the cluster has no such host").into());
        }
        let mut replies = self.ask(&targets, |_| AgentAction::Report(lines));
        if host.is_none_or(|host| host == TUNNELS_HOST) && !self.dry_run {
            replies.extend(self.tunnel_reports(lines));
        }
        let mut out = io::stdout().lock();
        for (host, reports) in &replies {
            if let Err(error) = reports {
                tracing::warn!("{host}: {}", printable(&error.to_string()));
            }
            let is_wanted = |report: &&Report| role.is_none_or(|role| report.name.starts_with(role));
            for report in reports.iter().flatten().filter(is_wanted) {
                for line in &report.log {
                    writeln!(out, "{}", printable(&format!("{host} {} | {line}", report.name)))?;
                }
            }
        }
        Ok(replies)
    }

    /// The server's host goes last, and the tunnels after it, so that the others can still save.
    fn down(&self) -> Result<Vec<HostReply>> {
        let serves = |target: &SshTarget| {
            self.layout
                .hosts
                .iter()
                .any(|host| host.target == *target && host.jobs.iter().any(|job| job.name == SERVER))
        };
        let (last, first): (Vec<_>, Vec<_>) = self.targets().into_iter().partition(serves);
        let mut replies = self.ask(&first, |_| AgentAction::Down);
        replies.extend(self.ask(&last, |_| AgentAction::Down));
        if !self.dry_run {
            self.dir.tunnels().stop_all()?;
            print_roles(&replies)?;
        }
        Ok(replies)
    }
}
