//! Runs work on threads whose stacks can hold a script, and cancels it when the process holds too much memory.

use super::RunError;
use crate::base::{Cancellation, Limit, RunContext, Subprocess};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::{
    io,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

/// Rhai recurses on the native stack. Only what is used takes memory.
pub(super) const STACK_BYTES: usize = 256 << 20;
/// Waking a thread that waits for a message costs the sender a system call, so they are taken in batches.
/// A short round, as under `watch`, waits for less.
const BATCH_INTERVAL: Duration = Duration::from_millis(8);
const MAX_BATCH: usize = 1000;

/// They outlast one piece of work, and so does what each has set up for itself, such as Rhai's standard library.
pub struct ScriptThreads(ThreadPool);

impl ScriptThreads {
    pub fn new(count: usize) -> Result<Self, RunError> {
        ThreadPoolBuilder::new().num_threads(count).stack_size(STACK_BYTES).build().map(Self).map_err(RunError::Thread)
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
        // The allocator may not have given back what earlier work took.
        let most_memory = Limit::Memory.get().max(memory_in_use().saturating_add(Limit::Memory.get() / 4));
        self.0.in_place_scope(|scope| {
            let ((sender, messages), started, mut measured) = (mpsc::channel(), Instant::now(), Instant::now());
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
                if measured.elapsed() >= Subprocess::POLL {
                    measured = Instant::now();
                    if memory_in_use() > most_memory {
                        run.cancel(Cancellation::OutOfMemory);
                    }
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

fn memory_in_use() -> u64 {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64)
}
