//! From a cluster file to what runs on each host, and the ports that tunnels must carry.

use std::{collections::BTreeMap, net::Ipv6Addr};

use super::{
    file::{ClusterFile, Host, Kind, RoleEntry, Site},
    ssh::SshTarget,
};
use crate::messages::{JobSpec, SERVER};

pub(crate) struct HostPlan {
    pub target: SshTarget,
    pub jobs: Vec<JobSpec>,
    /// The ports on which it listens for other hosts.
    pub ports: Vec<u16>,
}

pub(crate) struct Layout {
    pub hosts: Vec<HostPlan>,
    /// The server's URL as the workers know it. With tunnels, each server has the same address on every host's loopback.
    pub server_url: String,
}

/// A path for a host, where ssh starts in the home directory and no shell expands `~`.
fn remote_path(path: &str) -> String {
    match path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!(".{rest}"),
        None if path.starts_with('/') => path.to_owned(),
        None => format!("./{path}"),
    }
}

impl Layout {
    pub fn of(file: &ClusterFile) -> Self {
        let server = file.roles(Kind::Server).next().map_or(0, |(host, _)| host);
        let mut planner = Planner { file, server_url: String::new(), last_port: file.port(), next_rank: 0 };
        planner.server_url = planner.url(&file.hosts[server], file.port());
        let hosts = file.hosts.iter().map(|host| planner.place(host)).collect();
        Self { hosts, server_url: planner.server_url }
    }
}

struct Planner<'a> {
    file: &'a ClusterFile,
    server_url: String,
    last_port: u16,
    next_rank: usize,
}

fn ranks(role: &RoleEntry) -> usize {
    role.devices.len().max(1)
}

impl Planner<'_> {
    fn url(&self, host: &Host, port: u16) -> String {
        match host.address() {
            _ if self.file.has_tunnels() => format!("http://127.0.0.1:{port}"),
            address if address.parse::<Ipv6Addr>().is_ok() => format!("http://[{address}]:{port}"),
            address => format!("http://{address}:{port}"),
        }
    }

    fn listen(&self, host: &Host, port: u16) -> String {
        match host.address() {
            _ if self.file.has_tunnels() => format!("--listen=127.0.0.1:{port}"),
            address if address.parse::<Ipv6Addr>().is_ok() => format!("--listen=[::]:{port}"),
            _ => format!("--listen=0.0.0.0:{port}"),
        }
    }

    fn place(&mut self, host: &Host) -> HostPlan {
        let file = self.file;
        let bin = host.bin.as_ref().or(file.bin.as_ref());
        let target = SshTarget {
            login: host.ssh.get_ref().0.clone(),
            port: host.ssh_port.map(u16::from),
            config: file.ssh_config.as_ref().map(|path| path.get_ref().clone()),
            agent: bin.map(|bin| remote_path(&bin.0) + "/").unwrap_or_default() + "spar-agent",
        };
        let mut plan = HostPlan { target, jobs: Vec::new(), ports: Vec::new() };
        let first_rank = self.next_rank;
        let mut counts = BTreeMap::new();
        for role in &host.roles {
            let devices: Vec<&str> = role.devices.iter().map(|device| device.0.as_str()).collect();
            let is_optimizer = role.kind() == Kind::Optimizer;
            // A server is one process for all its devices. An optimizer is one rank for each.
            let shares = if is_optimizer && !devices.is_empty() {
                devices.chunks(1).collect()
            } else {
                vec![&devices[..]]
            };
            for devices in shares {
                let (name, program, mut args) = self.command(host, role.kind(), &mut plan.ports);
                if !devices.is_empty() {
                    args.push(format!("--device={}", devices.join(",")));
                }
                args.extend(role.gpu_memory.map(|share| format!("--gpu-memory={share}")));
                args.extend(role.threads.map(|threads| format!("--threads={threads}")));
                if role.inference == Some(Site::Local) {
                    args.push("--inference=local".to_owned());
                }
                args.extend(role.args.iter().map(|arg| arg.0.clone()));
                let mut env: BTreeMap<_, _> =
                    host.env.iter().map(|(key, value)| (key.0.clone(), value.0.clone())).collect();
                if is_optimizer {
                    env.extend(self.rank_variables(host, first_rank));
                }
                let count = *counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
                let name = if count == 1 { name.to_owned() } else { format!("{name}-{count}") };
                plan.jobs.push(JobSpec {
                    name,
                    program: program.to_owned(),
                    args,
                    env,
                    ..JobSpec::default()
                });
            }
        }
        plan
    }

    /// The job's name, its program, and the arguments that its kind always has.
    fn command(
        &mut self,
        host: &Host,
        kind: Kind,
        ports: &mut Vec<u16>,
    ) -> (&'static str, &'static str, Vec<String>) {
        let file = self.file;
        let joining = vec![format!("--server={}", self.server_url)];
        match kind {
            Kind::Server => {
                ports.push(file.port());
                let run =
                    file.run.as_ref().map_or_else(|| format!("runs/{}", file.name.0), |run| run.0.clone());
                let mut args = vec![format!("--run={}", remote_path(&run)), self.listen(host, file.port())];
                args.extend(file.game.iter().map(|game| format!("--game={}", game.get_ref().0)));
                args.extend(file.time.iter().map(|time| format!("--time={}", time.0)));
                args.extend(file.set.iter().map(|setting| format!("--set={}", setting.get_ref().0)));
                (SERVER, "spar-server", args)
            }
            Kind::Inference => {
                self.last_port += 1;
                ports.push(self.last_port);
                let advertise = format!("--advertise={}", self.url(host, self.last_port));
                let args =
                    vec![format!("--join={}", self.server_url), self.listen(host, self.last_port), advertise];
                ("inference", "spar-server", args)
            }
            Kind::Selfplay => ("selfplay", "spar-selfplay", joining),
            Kind::Optimizer => ("optimizer", "spar-optimizer", joining),
            Kind::Evaluator => ("evaluator", "spar-evaluator", joining),
        }
    }

    /// The torchrun variables of the next rank. All of a cluster's optimizers form one process group.
    fn rank_variables(&mut self, host: &Host, first_rank: usize) -> Vec<(String, String)> {
        let file = self.file;
        let rank = self.next_rank;
        self.next_rank += 1;
        let size: usize = file.roles(Kind::Optimizer).map(|(_, role)| ranks(role)).sum();
        if size <= 1 {
            return Vec::new();
        }
        let local_size: usize =
            host.roles.iter().filter(|role| role.kind() == Kind::Optimizer).map(ranks).sum();
        let rank_zero_host = file.roles(Kind::Optimizer).next().map_or(0, |(host, _)| host);
        let master = if local_size == size { "127.0.0.1" } else { file.hosts[rank_zero_host].address() };
        let variables = [
            ("WORLD_SIZE", size.to_string()),
            ("RANK", rank.to_string()),
            ("LOCAL_WORLD_SIZE", local_size.to_string()),
            ("LOCAL_RANK", (rank - first_rank).to_string()),
            ("MASTER_ADDR", master.to_owned()),
            ("MASTER_PORT", file.rank_port.map_or(29_500, u16::from).to_string()),
        ];
        variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}
