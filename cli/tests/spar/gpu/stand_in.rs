//! Starts processes on the stand-in device and reads its trace; and checks that the stand-in catches planted faults.

use std::{env, fs, io, path::Path, thread};

use spar_device::{Device, Target};
use spar_torch::{
    Priority, Stream,
    tch::{self, Tensor},
};
use spar_worker::process::{self, ProcessArgs};

use crate::harness::{Scratch, binary};

/// Every fast path, whatever its speed. Without the clock, a CPU's timings would choose among them at random.
pub const ALL_PATHS: &str = "streams,fp16,fusion,graphs,bf16,autotune";
/// Names the one case of a test that a child process is to run.
const CASE: &str = "SPAR_TEST_CASE";

/// A command line that runs on the stand-in, with its trace in the file `trace`.
pub fn on_gpu(line: &str) -> String {
    let folder = binary("spar").parent().unwrap().with_file_name("stand-in");
    assert!(folder.join("libtorch.so").exists(), "the stand-in is not built; run `make stand-in`");
    let library = shlex::try_quote(folder.to_str().unwrap()).unwrap();
    format!(
        "LD_LIBRARY_PATH={library} STAND_IN_TRACE=trace SPAR_DEVICE=cuda SPAR_FAST_PATHS={ALL_PATHS} {line}"
    )
}

/// Runs `body` in a process that has the stand-in and these variables, and then gives its log to `check_log`.
///
/// libtorch is chosen when a process starts, so this runs the calling test again, and there skips its other cases.
pub fn in_own_process(variables: &str, body: impl FnOnce(), check_log: impl FnOnce(&str)) {
    match env::var(CASE) {
        Ok(case) if case == variables => {
            process::log_to(ProcessArgs::default(), io::stderr);
            spar_torch::set_threads(1);
            body();
            fs::write("passed", "").unwrap();
        }
        Ok(_) => {}
        Err(_) => {
            let scratch = Scratch::new();
            let words = shlex::split(&on_gpu(variables)).unwrap();
            let mut command = scratch.prepare(env::current_exe().unwrap());
            command
                .args(["--exact", "--include-ignored", "--nocapture", thread::current().name().unwrap()])
                .env(CASE, variables);
            let output = command.envs(words.iter().filter_map(|word| word.split_once('='))).output().unwrap();
            let log = String::from_utf8(output.stderr).unwrap();
            assert!(output.status.success() && scratch.path("passed").exists(), "{variables}: {log}");
            print!("{}", String::from_utf8_lossy(&output.stdout));
            check_log(&log);
        }
    }
}

/// The first device, with a value of `--fast-paths`.
pub fn target(paths: &str) -> Target {
    Target { device: spar_torch::open(Device::Cuda(0), 0).unwrap(), policy: paths.parse().unwrap() }
}

pub fn lines_with<'a>(log: &'a str, words: &str) -> Vec<&'a str> {
    log.lines().filter(|line| line.contains(words)).collect()
}

/// A line of the trace.
pub struct Event {
    pub seconds: f64,
    pub thread: String,
    pub device: usize,
    pub stream: u32,
    pub kind: String,
    pub name: String,
    pub cost: f64,
}

pub struct Trace(pub Vec<Event>);

impl Trace {
    pub fn read(path: &Path) -> Self {
        let parse = |line: &str| {
            let [seconds, thread, device, stream, kind, name, cost] = line.split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            Some(Event {
                seconds: seconds.parse().ok()?,
                thread: thread.into(),
                device: device.parse().ok()?,
                stream: stream.parse().ok()?,
                kind: kind.into(),
                name: name.into(),
                cost: cost.parse().ok()?,
            })
        };
        Self(fs::read_to_string(path).unwrap_or_default().lines().filter_map(parse).collect())
    }

    /// What this process does during `work`.
    pub fn during(work: impl FnOnce()) -> Self {
        let before = Self::read(Path::new("trace")).0.len();
        work();
        Self(Self::read(Path::new("trace")).0.split_off(before))
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Event> {
        self.0.iter().filter(move |event| event.kind == kind)
    }

    pub fn count(&self, kind: &str) -> usize {
        self.of_kind(kind).count()
    }
}

#[test]
fn a_planted_mix_of_devices_is_caught() {
    let body = || {
        let ones = |device| Tensor::ones([2, 2], (tch::Kind::Float, device));
        let on_first = ones(tch::Device::Cuda(0));
        for (other, words) in [(tch::Device::Cpu, "a CPU tensor"), (tch::Device::Cuda(1), "two CUDA devices")]
        {
            let error = spar_torch::catching(|| Ok(on_first.mm(&ones(other)))).unwrap_err();
            assert!(error.to_string().contains(words), "{error}");
        }
    };
    in_own_process("", body, |log| assert_eq!(log, ""));
}

#[test]
fn a_planted_race_between_streams_is_caught() {
    let body = || {
        let device = tch::Device::Cuda(0);
        let [writer, reader] = [(); 2].map(|()| Stream::new(device, Priority::Normal).unwrap());
        let written = writer.run(|| Ok(Tensor::ones([2], (tch::Kind::Float, device)))).unwrap();
        assert!(reader.run(|| Ok(written.neg())).unwrap_err().to_string().contains("race"));
        writer.download(&written).unwrap().wait().unwrap();
        let read = reader.run(|| Ok(written.neg())).unwrap();
        assert_eq!(reader.download(&read).unwrap().wait().unwrap(), [-1.0, -1.0]);
    };
    in_own_process("", body, |_| ());
}

#[test]
fn opening_a_gpu_loads_nvrtcs_builtins_if_libtorch_has_them() {
    let body = || {
        target("none");
        let loaded = fs::read_to_string("/proc/self/maps").unwrap();
        let c10 = loaded.split_whitespace().find(|word| word.ends_with("/libc10.so")).unwrap();
        let is_cuda_build = Path::new(c10).with_file_name("libtorch_cuda.so").exists();
        assert_eq!(loaded.contains("libnvrtc-builtins"), is_cuda_build);
    };
    in_own_process("", body, |_| ());
}
