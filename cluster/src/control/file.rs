//! The cluster file. Every error in it names its line.

use std::{
    collections::BTreeMap,
    num::NonZero,
    ops::Range,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use spar_config::{ConfigError, Hardware, Source, expect_format, read_text};
use spar_search::Registry;
use toml::Spanned;

use super::checked::{Address, Device, Login, Name, Text, Time, Value, Variable, excerpt};

const FORMAT_VERSION: u32 = 1;
const MAX_HOSTS: usize = 256;
const MAX_ROLES: usize = 64;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClusterFile {
    #[serde(rename = "format")]
    _format: Option<NonZero<u32>>,
    pub name: Name,
    pub run: Option<Text>,
    pub game: Option<Spanned<Text>>,
    pub time: Option<Time>,
    #[serde(default)]
    pub set: Vec<Spanned<Text>>,
    tunnel: Option<bool>,
    port: Option<Spanned<NonZero<u16>>>,
    pub rank_port: Option<NonZero<u16>>,
    pub bin: Option<Text>,
    pub ssh_config: Option<Spanned<PathBuf>>,
    #[serde(rename = "host")]
    pub hosts: Vec<Host>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Host {
    pub ssh: Spanned<Login>,
    pub ssh_port: Option<NonZero<u16>>,
    pub address: Option<Address>,
    pub bin: Option<Text>,
    #[serde(default)]
    pub env: BTreeMap<Variable, Value>,
    pub roles: Vec<RoleEntry>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RoleEntry {
    role: Spanned<Kind>,
    #[serde(default)]
    pub devices: Vec<Device>,
    pub gpu_memory: Option<f64>,
    pub threads: Option<NonZero<u16>>,
    pub inference: Option<Site>,
    #[serde(default)]
    pub args: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Server,
    Inference,
    Selfplay,
    Optimizer,
    Evaluator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Site {
    Server,
    Local,
}

impl RoleEntry {
    pub fn kind(&self) -> Kind {
        *self.role.get_ref()
    }

    fn problem(&self) -> Option<&'static str> {
        let is = |kinds: &[Kind]| kinds.contains(&self.kind());
        let plays = is(&[Kind::Selfplay, Kind::Evaluator]);
        let problems = [
            (
                plays && (!self.devices.is_empty() || self.gpu_memory.is_some()),
                "this role uses no GPU of its own; inference = \"local\" runs its networks on this host's CPU",
            ),
            (!plays && self.inference.is_some(), "inference is for selfplay and evaluator"),
            (
                self.threads.is_some() && !is(&[Kind::Selfplay, Kind::Optimizer]),
                "threads is for selfplay and optimizer",
            ),
            (
                self.gpu_memory.is_some_and(|share| !(0.01..=1.0).contains(&share)),
                "gpu_memory is from 0.01 to 1",
            ),
            (self.devices.len() > MAX_ROLES, "a role has at most 64 devices"),
        ];
        problems.into_iter().find_map(|(holds, problem)| holds.then_some(problem))
    }
}

impl Host {
    /// Where the other hosts reach it without tunnels.
    pub fn address(&self) -> &str {
        let login = self.ssh.get_ref().0.as_str();
        self.address.as_ref().map_or(login.rsplit('@').next().unwrap_or(login), |address| &address.0)
    }
}

impl ClusterFile {
    /// With a registry, it also checks the run's settings.
    pub fn read(path: &Path, registry: Option<&Registry>) -> Result<Self, ConfigError> {
        let text = read_text(path, "cluster file")?;
        let origin = |span: Range<usize>| {
            let line = 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
            format!("{}:{line}", path.display())
        };
        let invalid =
            |error: toml::de::Error| ConfigError::new(&origin(error.span().unwrap_or(0..0)), error.message());
        let format =
            text.parse::<toml::Table>().map_err(invalid)?.get("format").and_then(toml::Value::as_integer);
        expect_format(format.unwrap_or(0), FORMAT_VERSION)
            .map_err(|why| ConfigError::new(&path.display().to_string(), why))?;
        let mut file: Self = toml::from_str(&text).map_err(invalid)?;
        if let Some(config) = &mut file.ssh_config {
            let found = find_ssh_config(&path.with_file_name(config.get_ref()));
            *config.get_mut() = found.map_err(|problem| ConfigError::new(&origin(config.span()), problem))?;
        }
        file.check_hosts().map_err(|(span, problem)| ConfigError::new(&origin(span), problem))?;
        if let Some(registry) = registry {
            file.check_settings(&origin, registry)?;
        }
        Ok(file)
    }

    pub fn has_tunnels(&self) -> bool {
        self.tunnel.unwrap_or(true)
    }

    /// The server's port. Inference servers take those that follow. The default is not that of a plain run, which workers at
    /// the end of a tunnel would otherwise join by mistake.
    pub fn port(&self) -> u16 {
        self.port.as_ref().map_or(7750, |port| port.get_ref().get())
    }

    /// Every role of a kind, with the number of its host.
    pub fn roles(&self, kind: Kind) -> impl Iterator<Item = (usize, &RoleEntry)> {
        let all = self
            .hosts
            .iter()
            .enumerate()
            .flat_map(|(at, host)| host.roles.iter().map(move |role| (at, role)));
        all.filter(move |(_, role)| role.kind() == kind)
    }

    fn check_hosts(&self) -> Result<(), (Range<usize>, &'static str)> {
        for (index, host) in self.hosts.iter().enumerate() {
            if index >= MAX_HOSTS || !(1..=MAX_ROLES).contains(&host.roles.len()) {
                return Err((host.ssh.span(), "a cluster has at most 256 hosts, each with 1 to 64 roles"));
            }
            if self.hosts[..index]
                .iter()
                .any(|other| (&other.ssh, other.ssh_port) == (&host.ssh, host.ssh_port))
            {
                return Err((host.ssh.span(), "this host is listed twice; give all its roles in one place"));
            }
            if let Some(problem) =
                host.roles.iter().find_map(|role| Some((role.role.span(), role.problem()?)))
            {
                return Err(problem);
            }
        }
        match self.roles(Kind::Server).collect::<Vec<_>>()[..] {
            [] => return Err((0..0, "no host has the server role")),
            [_] => {}
            [_, (_, second), ..] => {
                return Err((second.role.span(), "a run has one server; the others' role is inference"));
            }
        }
        let rank_zero_host = self.roles(Kind::Optimizer).next().map(|(host, _)| host);
        if let Some((_, role)) =
            self.roles(Kind::Optimizer).find(|&(host, _)| self.has_tunnels() && Some(host) != rank_zero_host)
        {
            return Err((
                role.role.span(),
                "ranks on several hosts must reach one another directly; set tunnel = false",
            ));
        }
        if usize::from(self.port()) + self.roles(Kind::Inference).count() > u16::MAX.into() {
            return Err((
                self.port.as_ref().map_or(0..0, Spanned::span),
                "the inference servers need the ports above it",
            ));
        }
        Ok(())
    }

    /// Resolves the run's settings as the server will, so that a mistake is found before anything starts.
    fn check_settings(
        &self,
        origin: &dyn Fn(Range<usize>) -> String,
        registry: &Registry,
    ) -> Result<(), ConfigError> {
        let mut source = Source::default();
        for setting in &self.set {
            let origin = origin(setting.span());
            let text = &setting.get_ref().0;
            let malformed =
                || ConfigError::new(&origin, format!("{:?} is not of the form KEY=VALUE", excerpt(text)));
            let (key, value) = text.split_once('=').ok_or_else(malformed)?;
            source.set(&origin, key, value);
        }
        if let Some(game) = &self.game {
            source.set_game(&origin(game.span()), &game.get_ref().0);
        }
        source.resolve(registry, Hardware::Cpu).map(drop)
    }
}

/// The absolute path of the file that `ssh_config` names.
fn find_ssh_config(path: &Path) -> Result<PathBuf, String> {
    let path = path.canonicalize().map_err(|error| format!("cannot find ssh_config: {error}"))?;
    // For a ProxyJump, ssh pastes this path into a shell command.
    let is_plain = |path: &str| path.chars().all(|c| c.is_alphanumeric() || "/_.-+@,=".contains(c));
    if !path.to_str().is_some_and(is_plain) {
        return Err("the whole path of ssh_config may hold only letters, digits and / _ . - + @ , =".into());
    }
    Ok(path)
}
