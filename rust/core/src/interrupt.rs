//! Lets the host stop long work, as Ctrl-C should.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// The hook may have to wait for the GIL, so it is asked no more often than this.
const INTERVAL: Duration = Duration::from_millis(100);
/// Roughly the bytes handled between two looks at the clock.
pub const STRIDE: usize = 1 << 20;
/// What a step costs beyond its bytes, since a run of empty messages takes time too.
const STEP_COST: usize = 16;
/// The most steps between two looks at the clock.
pub const STEPS: usize = STRIDE / STEP_COST;
/// Filling more new memory than this can take a good part of a second.
pub const HUGE: usize = 128 << 20;
const PAGE: usize = 4 << 10;

static HOOK: OnceLock<fn() -> bool> = OnceLock::new();

thread_local! {
    static LAST_ASKED: Cell<Option<Instant>> = const { Cell::new(None) };
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// Sets the function that says whether to stop. The first call wins.
pub fn set_hook(should_stop: fn() -> bool) {
    HOOK.get_or_init(|| should_stop);
}

/// Marks this thread as one of the core's own, which never calls the host.
pub fn mark_worker() {
    IS_WORKER.set(true);
}

/// Fails if the host wants to stop. It reads the clock, so tight loops use a [`Ticker`].
#[cold]
pub fn poll() -> Result<()> {
    let Some(should_stop) = HOOK.get().filter(|_| !IS_WORKER.get()) else { return Ok(()) };
    let now = Instant::now();
    if LAST_ASKED.get().is_some_and(|last| now - last < INTERVAL) {
        return Ok(());
    }
    LAST_ASKED.set(Some(now));
    if should_stop() { Err(Error::Interrupted) } else { Ok(()) }
}

/// Touches each page of a [`HUGE`] new buffer. That is most of the time that it takes to fill one,
/// and this way the host can stop it.
#[cold]
pub fn fault_in(memory: &mut [MaybeUninit<u8>]) -> Result<()> {
    memory.chunks_mut(STRIDE).try_for_each(|block| {
        block.iter_mut().step_by(PAGE).for_each(|byte| _ = byte.write(0));
        poll()
    })
}

/// Counts work, and polls once enough has been done.
#[derive(Default)]
pub struct Ticker(usize);

impl Ticker {
    /// Counts one step, which handles `bytes`.
    #[inline]
    pub fn tick(&mut self, bytes: usize) -> Result<()> {
        self.tick_with(bytes, || Ok(()))
    }

    /// The same, with a call of `make_room` before each poll. Containers that it grows by [`STEPS`]
    /// elements never have to grow in between, where a lack of memory would end the process.
    #[inline]
    pub fn tick_with(
        &mut self,
        bytes: usize,
        make_room: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.0 += bytes + STEP_COST;
        if self.0 < STRIDE {
            return Ok(());
        }
        self.0 = 0;
        make_room().and_then(|()| poll())
    }
}
