//! Runs tasks on threads that live for one call. A pool would not survive `fork`.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;

use crate::{Error, interrupt};

/// Less input than this does not repay the start of a thread.
const BYTES_PER_THREAD: usize = 256 << 10;

/// How many threads to use on `bytes` of input, given the most that the caller allows.
pub fn thread_count(limit: Option<NonZeroUsize>, bytes: usize) -> usize {
    match bytes / BYTES_PER_THREAD {
        0 | 1 => 1,
        useful => limit
            .or_else(|| thread::available_parallelism().ok())
            .map_or(1, |n| n.get())
            .min(useful),
    }
}

/// Applies `work` to each task, on up to `threads` threads that include this one.
///
/// Results keep the tasks' order, and the error is that of the earliest task to fail, so the
/// outcome does not depend on `threads`. An interrupt is noticed between tasks.
pub fn map<T: Send, R: Send, E: Send + From<Error>>(
    tasks: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let queue = Mutex::new(tasks.enumerate());
    let failed = AtomicBool::new(false);
    let drain = || {
        let mut done = Vec::new();
        while !failed.load(Ordering::Relaxed) {
            let next = queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            let Some((index, task)) = next else { break };
            let result = interrupt::poll().map_err(E::from).and_then(|()| work(task));
            failed.fetch_or(result.is_err(), Ordering::Relaxed);
            done.push((index, result));
        }
        done
    };
    let mut done = thread::scope(|scope| {
        let start = |_| {
            let worker = || {
                interrupt::mark_worker();
                drain()
            };
            // If the system refuses a thread, the others take its share.
            thread::Builder::new().spawn_scoped(scope, worker).ok()
        };
        let workers: Vec<_> = (1..threads).map_while(start).collect();
        let mut done = drain();
        for worker in workers {
            done.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
