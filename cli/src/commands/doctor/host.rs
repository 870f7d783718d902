//! The checks of this machine.

use std::{
    io::Write,
    net::{SocketAddr, TcpListener},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use spar_config::Config;
use spar_device::{Device, FastPathPolicy};
use spar_server::Processor;
use spar_worker::Cores;

use crate::libtorch;

pub fn device(device: Device) -> Result<String> {
    let advice = "the device fails; check nvidia-smi and its free memory, or pass --device cpu";
    libtorch::check_arithmetic(libtorch::resolve(device)?).context(advice)?;
    Ok(format!("{}, with {} cores", Processor::on(device, FastPathPolicy::Auto)?, Cores::new(None).total()))
}

pub fn disk(dir: &Path) -> Result<String> {
    let dir = std::path::absolute(dir)?;
    let place = dir.ancestors().find(|folder| folder.exists()).unwrap_or(&dir);
    let write =
        tempfile::tempfile_in(place).and_then(|mut file| file.write_all(&[0; 4096]).and(file.sync_all()));
    write.with_context(|| {
        format!("choose another --run, since nothing can be written in {}", place.display())
    })?;
    spar_run::expect_local_disk(place)?;
    let disk = rustix::fs::statfs(place)?;
    let free = disk.f_bavail * disk.f_bsize as u64 / 1_000_000;
    let reserve = Config::default().retention.min_free_mb;
    ensure!(
        free > reserve,
        "{} has {free} MB free, and self-play pauses below {reserve}; make room, or choose another --run",
        place.display()
    );
    Ok(format!("{free} MB are free in {}", place.display()))
}

pub fn port(address: SocketAddr) -> Result<String> {
    TcpListener::bind(address)
        .with_context(|| format!("stop whatever has {address}, or choose another with --listen"))?;
    Ok(format!("{address} is free"))
}
