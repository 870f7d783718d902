//! An ordered parallel map, in which each thread has a worker of its own, such as an engine.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

/// Does each job once, on one thread for each of `workers`, and hands the results to `consume` in the jobs' order.
/// After an error from `consume`, no further job is begun.
pub fn for_each_in_order<Worker: Send, Job: Sync, Output: Send, Error>(
    workers: &mut [Worker],
    jobs: &[Job],
    work: impl Fn(&mut Worker, &Job) -> Output + Sync,
    mut consume: impl FnMut(&Job, Output) -> Result<(), Error>,
) -> Result<(), Error> {
    if let [worker] = workers {
        for job in jobs {
            consume(job, work(worker, job))?;
        }
        return Ok(());
    }
    let next = AtomicUsize::new(0);
    let work_until_done = |worker: &mut Worker, finished: crossbeam_channel::Sender<(usize, Output)>| {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(job) = jobs.get(index) else { return };
            if finished.send((index, work(worker, job))).is_err() {
                return;
            }
        }
    };
    thread::scope(|scope| {
        let (finished, outputs) = crossbeam_channel::unbounded();
        for worker in workers.iter_mut().take(jobs.len()) {
            let finished = finished.clone();
            scope.spawn(|| work_until_done(worker, finished));
        }
        drop(finished);
        let mut out_of_order = BTreeMap::new();
        let mut next_to_consume = 0;
        for (index, output) in outputs {
            out_of_order.insert(index, output);
            while let Some(output) = out_of_order.remove(&next_to_consume) {
                consume(&jobs[next_to_consume], output)?;
                next_to_consume += 1;
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_until_the_first_error() {
        let jobs: Vec<u64> = (0..200).collect();
        for threads in [1, 7] {
            let mut seen = Vec::new();
            let work = |(): &mut (), &job: &u64| {
                thread::sleep(std::time::Duration::from_micros(job % 5 * 100));
                job
            };
            let consume = |_: &u64, output| {
                seen.push(output);
                if output == 150 { Err("enough") } else { Ok(()) }
            };
            assert_eq!(for_each_in_order(&mut vec![(); threads], &jobs, work, consume), Err("enough"));
            assert_eq!(seen, jobs[..=150]);
        }
    }
}
