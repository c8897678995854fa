//! Runs work on threads whose stacks can hold a script, and cancels it when the process holds too much memory.

use super::RunError;
use crate::base::{Cancellation, Limit, RunContext, Subprocess};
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
const BATCH_INTERVAL: Duration = Duration::from_micros(500);
const MAX_BATCH: usize = 1000;

/// Does `work` on each of `count` threads, in a child of the current context, and tells whether that was cancelled.
///
/// `receive` gets what they send, and the cancellation so far. While nothing is sent it still gets a call now and then.
pub fn run_on_threads<M: Send>(
    count: usize,
    work: impl Fn(&dyn Fn(M)) + Sync,
    mut receive: impl FnMut(Vec<M>, Option<Cancellation>) -> io::Result<()>,
) -> Result<Option<Cancellation>, RunError> {
    let run = RunContext::current().child();
    // The allocator may not have given back what earlier work took.
    let most_memory = Limit::Memory.get().max(memory_in_use().saturating_add(Limit::Memory.get() / 4));
    thread::scope(|scope| {
        let ((sender, messages), started, mut measured) = (mpsc::channel(), Instant::now(), Instant::now());
        let abandon = |_: &io::Error| run.cancel(Cancellation::Superseded);
        for sender in vec![sender; count] {
            let (run, work) = (&run, &work);
            let start = move || {
                run.make_current();
                // Sending fails only after the work has been abandoned.
                work(&|message| _ = sender.send(message));
            };
            thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, start)
                .inspect_err(abandon)
                .map_err(RunError::Thread)?;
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
            receive(batch, run.cancellation()).inspect_err(abandon)?;
            thread::sleep(BATCH_INTERVAL.min(started.elapsed() / 64));
        }
    })
}

fn memory_in_use() -> u64 {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64)
}
