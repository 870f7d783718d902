//! Names what limits a run, from who has been waiting for whom.

use spar_api::{Bottleneck, Limit, Role};

use super::contention::Contention;
use crate::workers::{Location, Usage};

/// A device that has work for this share of the time has no more to give.
const FULL: f64 = 0.8;
/// Self-play that waits for answers for more of its time than this is not held up by its own threads.
const OFTEN_WAITING: f64 = 0.3;
/// Self-play pauses now and then even when training keeps up, since games arrive in bursts.
const OFTEN_YIELDING: f64 = 0.1;
/// GPUs are starved if inference uses less than this share of the time that training leaves them.
const STARVED: f64 = 0.6;

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share.min(1.0))
}

/// None for the first three seconds, which are too few to judge by, and while the optimizer has neither trained
/// nor waited.
pub(super) fn find(done: &Usage, locations: &[(Role, Location)], is_disk_low: bool) -> Option<Bottleneck> {
    let found = |limit, text: &str| Some(Bottleneck { limit, text: text.to_owned() });
    let of = |wanted: Role| {
        locations.iter().filter(move |(role, _)| *role == wanted).map(|(_, location)| location)
    };
    if is_disk_low {
        return found(
            Limit::Blocked,
            "The disk is low, so self-play is paused; make room, or set retention.games.",
        );
    }
    if done.elapsed < 3.0 {
        return None;
    }
    if of(Role::SelfPlay).next().is_none() {
        return found(Limit::Blocked, "No self-play worker is connected; start spar-selfplay.");
    }
    let Some(trainer) = of(Role::Optimizer).next() else {
        return found(Limit::Blocked, "No optimizer is connected; start spar-optimizer.");
    };
    // On a GPU, an optimizer that has just joined spends seconds on checking its fast paths.
    let optimizer = done.of(Role::Optimizer);
    if optimizer.busy_seconds + optimizer.waiting_seconds == 0.0 {
        return None;
    }

    let (limit, text) = Loads::of(done, locations, trainer).verdict();
    busy_machine(limit, done, locations).or(Some(Bottleneck { limit, text }))
}

/// Names other programs as the limit, if they hold up at least half of the workers behind `limit`. A busy machine
/// elsewhere does not slow the run.
fn busy_machine(limit: Limit, done: &Usage, locations: &[(Role, Location)]) -> Option<Bottleneck> {
    let limiting_role = match limit {
        Limit::Training | Limit::SharedDevice => Role::Optimizer,
        Limit::SelfPlay | Limit::RoundTrip => Role::SelfPlay,
        Limit::Inference => Role::Inference,
        Limit::Blocked | Limit::BusyMachine => return None,
    };
    let limiting =
        || locations.iter().filter(|(role, _)| *role == limiting_role).map(|(_, location)| location);
    let held_up: Vec<_> = limiting()
        .filter(|location| location.is_cpu())
        .filter_map(|location| Some((&location.host, Contention::on(&location.host, done)?)))
        .collect();
    if 2 * held_up.len() < limiting().count() {
        return None;
    }
    let (host, Contention { used_cores, wanted_cores }) = held_up.first()?;
    let text = format!(
        "Other programs on {host} are the limit: spar gets {used_cores:.1} of the {wanted_cores:.1} cores that it has work for; stop them, or move to a machine with free cores."
    );
    Some(Bottleneck { limit: Limit::BusyMachine, text })
}

/// Who has been busy and who has waited, as shares of the time.
struct Loads {
    /// The optimizer's wait for games.
    for_games: f64,
    /// Self-play's wait for answers.
    for_answers: f64,
    /// Self-play's pauses for training.
    yielding: f64,
    /// If self-play's networks and training all run on one device, and fill it: whether that is a CPU, and its busy share.
    full_shared_device: Option<(bool, f64)>,
    has_full_inference_device: bool,
    /// If GPUs answer positions: the share of them that this uses.
    gpu_inference: Option<f64>,
    /// Whether self-play waits for GPUs that have much of their capacity left.
    is_starved: bool,
    batch_fill: f64,
}

impl Loads {
    fn of(done: &Usage, locations: &[(Role, Location)], trainer: &Location) -> Self {
        let of = |wanted: Role| {
            locations.iter().filter(move |(role, _)| *role == wanted).map(|(_, location)| location)
        };
        let selfplay = done.of(Role::SelfPlay);
        let optimizer = done.of(Role::Optimizer);
        let for_answers =
            selfplay.waiting_seconds / (selfplay.waiting_seconds + selfplay.runnable_seconds()).max(1e-9);
        let is_remote = for_answers > OFTEN_WAITING;
        let player = if is_remote { Role::Inference } else { Role::SelfPlay };
        let is_shared = of(player).all(|location| location == trainer);

        let gpus = of(Role::Inference).map(Location::gpus).sum::<usize>() as f64;
        let inference_load = done.rate(done.of(Role::Inference).busy_seconds);
        let trains_beside_inference = of(Role::Inference).any(|location| location == trainer);
        let training_load = if trains_beside_inference { done.rate(optimizer.busy_seconds) } else { 0.0 };
        let has_only_gpus = of(Role::Inference).all(|location| !location.is_cpu());
        let is_full = |location: &Location| done.demand(location) >= FULL;
        Self {
            for_games: done.rate(optimizer.waiting_seconds),
            for_answers,
            yielding: done.rate(done.yielding_seconds),
            full_shared_device: (is_shared && is_full(trainer))
                .then(|| (trainer.is_cpu(), done.busy(trainer))),
            has_full_inference_device: of(Role::Inference).any(is_full),
            gpu_inference: (gpus > 0.0).then(|| inference_load / gpus),
            is_starved: is_remote && has_only_gpus && inference_load < STARVED * (gpus - training_load),
            batch_fill: done.batch_fill().unwrap_or(0.0),
        }
    }

    fn verdict(&self) -> (Limit, String) {
        const SPEED_UP_TRAINING: &str = "give it a faster device or more ranks, or lower replay.reuse";
        if self.yielding >= OFTEN_YIELDING && self.for_games < self.yielding {
            let yielding = percent(self.yielding);
            let text = format!(
                "Training is the limit: self-play pauses {yielding} of the time so that it can keep up; {SPEED_UP_TRAINING}."
            );
            return (Limit::Training, text);
        }
        if let Some((is_cpu, busy)) = self.full_shared_device.filter(|_| !self.is_starved) {
            let (device, more) = if is_cpu { ("CPU", "cores or a GPU") } else { ("GPU", "a second GPU") };
            let busy = percent(busy);
            let text = format!(
                "The {device} is the limit: self-play and training keep it {busy} busy; add {more}, or spar-selfplay on another host."
            );
            return (Limit::SharedDevice, text);
        }
        if self.for_games < 0.1 {
            let text = format!(
                "Training is the limit: the optimizer never has to wait for games; {SPEED_UP_TRAINING}."
            );
            return (Limit::Training, text);
        }
        if self.for_answers <= OFTEN_WAITING {
            let text = format!(
                "Self-play is the limit: the optimizer waits for games {} of the time; add spar-selfplay workers or --threads.",
                percent(self.for_games)
            );
            return (Limit::SelfPlay, text);
        }
        let for_answers = percent(self.for_answers);
        if self.has_full_inference_device && !self.is_starved {
            let text = format!(
                "Inference is the limit: self-play waits for a full device {for_answers} of the time; add devices or inference servers, or use --inference local."
            );
            return (Limit::Inference, text);
        }
        let text = match self.gpu_inference {
            Some(used) => format!(
                "The GPU is starved: its batches are {} full, and use only {} of its capacity; raise selfplay.games_per_thread, or add self-play threads.",
                percent(self.batch_fill),
                percent(used)
            ),
            None => format!(
                "The round trip is the limit: self-play waits {for_answers} of the time for devices that have room; raise selfplay.games_per_thread."
            ),
        };
        (Limit::RoundTrip, text)
    }
}

#[cfg(test)]
mod tests {
    use spar_api::Work;

    use super::*;

    /// Each worker is its role, host, device, and its seconds busy and waiting out of ten, on two cores.
    fn limit(workers: &[(Role, &str, &str, f64, f64)]) -> Limit {
        bottleneck(workers, 0.0).unwrap().limit
    }

    fn bottleneck(workers: &[(Role, &str, &str, f64, f64)], yielding_seconds: f64) -> Option<Bottleneck> {
        let reports = workers.iter().map(|&(role, host, device, busy_seconds, waiting_seconds)| {
            (role, host, device, Work { busy_seconds, waiting_seconds, cores: 2, ..Work::default() })
        });
        judge(&reports.collect::<Vec<_>>(), yielding_seconds)
    }

    /// Each worker is its role, host, device, and its work in ten seconds.
    fn judge(workers: &[(Role, &str, &str, Work)], yielding_seconds: f64) -> Option<Bottleneck> {
        let mut done = Usage::default();
        let mut locations = Vec::new();
        done.elapsed = 10.0;
        done.yielding_seconds = yielding_seconds;
        for &(role, host, device, work) in workers {
            let location = Location::new(host, device);
            done.add(role, &location, work);
            locations.push((role, location));
        }
        find(&done, &locations, false)
    }

    fn limit_of(workers: &[(Role, &str, &str, Work)]) -> Limit {
        judge(workers, 0.0).unwrap().limit
    }

    /// Work on a machine whose two cores are never idle.
    fn on_full_cores(busy_seconds: f64, queued_seconds: f64) -> Work {
        Work {
            busy_seconds,
            queued_seconds,
            process_seconds: busy_seconds,
            cores: 2,
            idle_share: Some(0.0),
            machine: Some(1),
            ..Work::default()
        }
    }

    #[test]
    fn a_machine_that_others_are_using_is_the_limit() {
        let half = on_full_cores(5.0, 5.0);
        let found =
            judge(&[(Role::SelfPlay, "a", "cpu", half), (Role::Optimizer, "a", "cpu", half)], 0.0).unwrap();
        assert_eq!(found.limit, Limit::BusyMachine);
        assert!(found.text.contains("on a are the limit: spar gets 1.0 of the 2.0 cores"), "{}", found.text);
    }

    #[test]
    fn the_runs_own_threads_are_not_taken_for_other_programs() {
        use Role::*;
        let oversubscribed = on_full_cores(10.0, 40.0);
        let optimizer = (Optimizer, "a", "cpu", oversubscribed);
        assert_eq!(limit_of(&[(SelfPlay, "a", "cpu", oversubscribed), optimizer]), Limit::SharedDevice);
        // In another container.
        assert_eq!(limit_of(&[(SelfPlay, "b", "cpu", oversubscribed), optimizer]), Limit::Training);
        // Of release 0.1.0.
        let released = Work { busy_seconds: 20.0, cores: 2, ..Work::default() };
        assert_eq!(limit_of(&[(SelfPlay, "a", "cpu", released), optimizer]), Limit::SharedDevice);
        // Threads that serve requests or wait for replies.
        let with_overhead = Work { process_seconds: 10.0, ..on_full_cores(2.0, 10.0) };
        assert_eq!(limit_of(&[(SelfPlay, "a", "cpu", with_overhead), optimizer]), Limit::SharedDevice);
        // Threads that all wake at once, and leave the cores idle in between.
        let bursts = Work { idle_share: Some(0.5), ..on_full_cores(5.0, 20.0) };
        let workers = [(SelfPlay, "a", "cpu", bursts), (Optimizer, "a", "cpu", bursts)];
        assert_eq!(limit_of(&workers), Limit::SharedDevice);
    }

    #[test]
    fn a_busy_machine_is_the_limit_only_if_the_run_waits_for_it() {
        let selfplay = (Role::SelfPlay, "a", "cpu", on_full_cores(10.0, 10.0));
        let optimizer = |busy_seconds, waiting_seconds| {
            (Role::Optimizer, "b", "cuda:0", Work { busy_seconds, waiting_seconds, ..Work::default() })
        };
        assert_eq!(limit_of(&[selfplay, optimizer(2.0, 8.0)]), Limit::BusyMachine);
        assert_eq!(limit_of(&[selfplay, optimizer(10.0, 0.0)]), Limit::Training);
    }

    #[test]
    fn an_optimizer_that_is_still_starting_is_not_the_limit() {
        let workers = [(Role::SelfPlay, "a", "server", 1.0, 9.0), (Role::Optimizer, "a", "cuda:0", 0.0, 0.0)];
        assert!(bottleneck(&workers, 0.0).is_none());
    }

    #[test]
    fn the_limit_is_whatever_the_others_wait_for() {
        use Role::*;
        let starved = (Optimizer, "b", "cuda:0", 2.0, 8.0);
        let backlogged = (Optimizer, "b", "cuda:0", 10.0, 0.0);
        let local = (SelfPlay, "a", "int8-avx2", 11.0, 0.0);
        let remote = (SelfPlay, "a", "server", 4.0, 16.0);
        let gpu = |host, busy| (Inference, host, "cuda:0 (libtorch)", busy, 0.0);
        assert_eq!(limit(&[local]), Limit::Blocked);
        assert_eq!(limit(&[local, (Optimizer, "a", "cpu", 8.0, 2.0)]), Limit::SharedDevice);
        assert_eq!(limit(&[remote, starved, gpu("b", 7.0)]), Limit::SharedDevice);
        assert_eq!(limit(&[local, backlogged]), Limit::Training);
        assert_eq!(limit(&[local, starved]), Limit::SelfPlay);
        assert_eq!(limit(&[remote, starved, gpu("c", 9.5)]), Limit::Inference);
        assert_eq!(limit(&[remote, starved, gpu("c", 2.0)]), Limit::RoundTrip);
        assert!(
            bottleneck(&[remote, starved, gpu("b", 1.0)], 0.0)
                .unwrap()
                .text
                .starts_with("The GPU is starved")
        );
        // Nor is it fed by training that takes most of the time.
        assert_eq!(limit(&[remote, (Optimizer, "b", "cuda:0", 7.5, 2.5), gpu("b", 1.0)]), Limit::RoundTrip);
        // A full GPU must not hide that training is what fills it.
        assert_eq!(bottleneck(&[remote, backlogged, gpu("b", 2.0)], 6.0).unwrap().limit, Limit::Training);
    }
}
