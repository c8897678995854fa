//! A queue of work, and the worker processes that serve it.
//!
//! The pool has a fixed number of slots. Each is a thread that owns at most one process, hands it batches from the queue,
//! and starts another when it dies. A process takes a quarter of a second to start, so slot `n` starts its own only after
//! work has been waiting for `n` delays in a row.

use super::{DeviceError, process::Process};
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::{collections::VecDeque, sync::Arc, thread, time::Duration};

/// Each further kernel in a module costs a fifth of the first, so a smaller batch saves no time.
const BATCH: std::ops::RangeInclusive<usize> = 8..=48;
/// How long a batch that is not full waits for its next member.
const LINGER: Duration = Duration::from_millis(1);

pub(super) trait Work: Send + Sized + 'static {
    /// Whether it may be in a batch that starts with `first`.
    fn can_join(&self, first: &Self) -> bool;

    /// Gives back what must be tried again.
    fn perform(batch: Vec<Self>, process: Result<&mut Process, DeviceError>) -> Vec<Self>;
}

pub(super) struct PoolSize {
    pub most: usize,
    /// How many are started at once, before any work comes.
    pub eager: usize,
    /// How long work must have waited before each further one is started.
    pub delay: Duration,
}

struct Queue<W> {
    waiting: VecDeque<W>,
    /// How many slots have a process, and how many are starting one.
    running: usize,
    starting: usize,
    is_closed: bool,
}

type Spawn = Box<dyn Fn(usize) -> Result<Process, DeviceError> + Send + Sync>;

pub(super) struct WorkerPool<W> {
    queue: Mutex<Queue<W>>,
    changed: Condvar,
    size: PoolSize,
    /// Starts the process for a slot.
    spawn: Spawn,
}

impl<W: Work> WorkerPool<W> {
    pub fn new(
        size: PoolSize,
        spawn: impl Fn(usize) -> Result<Process, DeviceError> + Send + Sync + 'static,
    ) -> Result<Arc<Self>, DeviceError> {
        let queue = Mutex::new(Queue { waiting: VecDeque::new(), running: 0, starting: 0, is_closed: false });
        let pool = Arc::new(Self { queue, changed: Condvar::new(), size, spawn: Box::new(spawn) });
        for slot in 0..pool.size.most {
            let pool = pool.clone();
            thread::Builder::new()
                .spawn(move || pool.serve(slot))
                .map_err(|error| DeviceError::Lost(error.to_string()))?;
        }
        Ok(pool)
    }

    pub fn add(&self, work: W) {
        let mut queue = self.queue.lock();
        queue.waiting.push_back(work);
        if queue.waiting.len() == 1 {
            self.changed.notify_all();
        }
    }

    /// The slots end once nothing is waiting.
    pub fn close(&self) {
        self.queue.lock().is_closed = true;
        self.changed.notify_all();
    }

    fn serve(&self, slot: usize) {
        let mut is_eager = slot < self.size.eager;
        while std::mem::take(&mut is_eager) || self.wait_until_needed(slot).is_some() {
            self.queue.lock().starting += 1;
            let mut process = (self.spawn)(slot);
            let mut queue = self.queue.lock();
            queue.starting -= 1;
            // Where others can do the work, a process that cannot start is nobody's failure.
            if process.is_err() && queue.running + queue.starting > 0 {
                continue;
            }
            queue.running += 1;
            drop(queue);
            while let Some(batch) = self.next_batch() {
                // One that was killed while idle is no test's fault.
                let has_died = process.as_mut().is_ok_and(|process| !process.is_alive());
                let again =
                    if has_died { batch } else { W::perform(batch, process.as_mut().map_err(|error| error.clone())) };
                again.into_iter().for_each(|work| self.add(work));
                if !process.as_mut().is_ok_and(Process::is_alive) {
                    break;
                }
            }
            self.queue.lock().running -= 1;
        }
    }

    /// Gives `None` once the pool has closed.
    fn wait_until_needed(&self, slot: usize) -> Option<()> {
        let mut rounds = 0;
        loop {
            let queue = self.wait_for_work()?;
            if slot == 0 && queue.running + queue.starting == 0 || rounds > slot {
                return Some(());
            }
            let is_overloaded = queue.running > 0;
            drop(queue);
            thread::sleep(self.size.delay);
            rounds = if is_overloaded && !self.queue.lock().waiting.is_empty() { rounds + 1 } else { 0 };
        }
    }

    fn wait_for_work(&self) -> Option<MutexGuard<'_, Queue<W>>> {
        let mut queue = self.queue.lock();
        self.changed.wait_while(&mut queue, |queue| queue.waiting.is_empty() && !queue.is_closed);
        Some(queue).filter(|queue| !queue.waiting.is_empty())
    }

    fn next_batch(&self) -> Option<Vec<W>> {
        let mut queue = self.wait_for_work()?;
        let mut batch = vec![queue.waiting.pop_front()?];
        let most = (queue.waiting.len() / self.size.most).clamp(*BATCH.start(), *BATCH.end());
        let mut has_lingered = false;
        while batch.len() < most && batch[0].can_join(&batch[0]) {
            match queue.waiting.iter().position(|work| work.can_join(&batch[0])) {
                Some(index) => batch.extend(queue.waiting.remove(index).inspect(|_| has_lingered = false)),
                None if std::mem::replace(&mut has_lingered, true) => break,
                None => MutexGuard::unlocked(&mut queue, || thread::sleep(LINGER)),
            }
        }
        Some(batch)
    }
}
