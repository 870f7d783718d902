//! The `--gpu-memory` flag, for roles that share a GPU.

use std::{env, io, os::unix::process::CommandExt, process::Command};

/// libtorch takes the first of these that is set.
const VARIABLES: [&str; 2] = ["PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"];
const KEY: &str = "per_process_memory_fraction";

/// A process's share of each GPU's memory.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct GpuMemory {
    /// The most of each GPU's memory that this process may take, such as 0.4 [default: all]
    #[arg(long, value_name = "SHARE", value_parser = parse_share, env = "SPAR_GPU_MEMORY")]
    pub gpu_memory: Option<f64>,
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.01..=1.0).contains(share)).ok_or("expected a number from 0.01 to 1")
}

impl GpuMemory {
    /// Call this first in `main`. libtorch reads its limit from the environment, which its threads may already be
    /// using, so the process replaces itself with one that has the variable.
    pub fn enforce(self) -> io::Result<()> {
        let Some(share) = self.gpu_memory else { return Ok(()) };
        let current = VARIABLES.into_iter().find_map(|name| env::var(name).ok()).unwrap_or_default();
        let wanted = with_share(&current, share);
        if wanted == current {
            return Ok(());
        }
        // Keep argv[0], since a link's name can select the role.
        let mut args = env::args_os();
        let name = args.next().unwrap_or_default();
        // `exec` returns only if it fails.
        Err(Command::new(env::current_exe()?).arg0(name).args(args).env(VARIABLES[0], wanted).exec())
    }
}

fn with_share(settings: &str, share: f64) -> String {
    let others =
        settings.split(',').filter(|setting| !setting.is_empty() && !setting.trim().starts_with(KEY));
    others.map(|setting| format!("{setting},")).collect::<String>() + &format!("{KEY}:{share}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_other_settings_stay_and_one_restart_is_enough() {
        let once = with_share("per_process_memory_fraction:0.9,expandable_segments:True", 0.25);
        assert_eq!(once, "expandable_segments:True,per_process_memory_fraction:0.25");
        assert_eq!(with_share(&once, 0.25), once);
    }
}
