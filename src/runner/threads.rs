//! Runs work on threads whose stacks can hold a script, and cancels it when it and its subprocesses hold too much memory.

use super::RunError;
use crate::base::{Cancellation, Limit, RunContext, Subprocess, memory};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::{
    io,
    ops::RangeInclusive,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

/// Rhai recurses on the native stack. Only what is used takes memory.
const STACK_BYTES: RangeInclusive<u64> = 16 << 20..=256 << 20;
/// How often the subprocesses are measured, which costs more than measuring this process.
const DESCENDANTS_INTERVAL: Duration = Duration::from_millis(100);
/// Waking a thread that waits for a message costs the sender a system call, so they are taken in batches.
/// A short round, as under `watch`, waits for less.
const BATCH_INTERVAL: Duration = Duration::from_millis(8);
const MAX_BATCH: usize = 1000;

/// For each of so many threads. A `ulimit` counts all of a stack, used or not.
pub(super) fn stack_bytes(threads: usize) -> usize {
    let share = memory::ulimit().map_or(u64::MAX, |bytes| bytes / 8 / threads.max(1) as u64);
    share.clamp(*STACK_BYTES.start(), *STACK_BYTES.end()) as usize
}

/// They outlast one piece of work, and so does what each has set up for itself, such as Rhai's standard library.
pub struct ScriptThreads(ThreadPool);

impl ScriptThreads {
    pub fn new(count: usize) -> Result<Self, RunError> {
        ThreadPoolBuilder::new()
            .num_threads(count)
            .stack_size(stack_bytes(count))
            .build()
            .map(Self)
            .map_err(RunError::Thread)
    }

    /// Does `work` on `count` of the threads, in a child of the current context, and tells whether that was cancelled.
    ///
    /// `receive` gets what they send, and the cancellation so far. While nothing is sent it still gets a call now and then.
    pub fn run<M: Send>(
        &self,
        count: usize,
        work: impl Fn(&dyn Fn(M)) + Sync,
        mut receive: impl FnMut(Vec<M>, Option<Cancellation>) -> io::Result<()>,
    ) -> Result<Option<Cancellation>, RunError> {
        let run = RunContext::current().child();
        let mut gauge = MemoryGauge::new();
        self.0.in_place_scope(|scope| {
            let ((sender, messages), started) = (mpsc::channel(), Instant::now());
            for sender in vec![sender; count] {
                let (run, work) = (&run, &work);
                scope.spawn(move |_| {
                    run.make_current();
                    // Sending fails only after the work has been abandoned.
                    work(&|message| _ = sender.send(message));
                });
            }
            loop {
                let batch = match messages.recv_timeout(Subprocess::POLL) {
                    Err(RecvTimeoutError::Disconnected) => return Ok(run.cancellation()),
                    first => Vec::from_iter(first.into_iter().chain(messages.try_iter().take(MAX_BATCH))),
                };
                if gauge.is_past_the_limit() {
                    run.cancel_for_memory();
                }
                let is_drained = batch.len() < MAX_BATCH;
                receive(batch, run.cancellation()).inspect_err(|_| run.cancel(Cancellation::Superseded))?;
                if is_drained {
                    thread::sleep(BATCH_INTERVAL.min(started.elapsed() / 64));
                }
            }
        })
    }
}

struct MemoryGauge {
    most: u64,
    measured: Instant,
    /// When they were measured, and their bytes.
    descendants: (Instant, u64),
}

impl MemoryGauge {
    fn new() -> Self {
        // The allocator may not have given back what earlier work took.
        let most = Limit::Memory.get().max(memory::of_this_process().saturating_add(Limit::Memory.get() / 4));
        Self { most, measured: Instant::now(), descendants: (Instant::now(), 0) }
    }

    /// It does not measure at every call.
    fn is_past_the_limit(&mut self) -> bool {
        if self.measured.elapsed() < Subprocess::POLL {
            return false;
        }
        self.measured = Instant::now();
        if self.descendants.0.elapsed() >= DESCENDANTS_INTERVAL {
            self.descendants = (self.measured, memory::of_descendants());
        }
        memory::of_this_process() + self.descendants.1 > self.most
    }
}
