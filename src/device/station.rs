//! A queue of work, and the worker processes that serve it.
//!
//! A process takes a quarter of a second to start, so one more is started only while work keeps
//! waiting. Work that can be done together is handed out together.

use super::{DeviceError, process::Process};
use std::{
    collections::VecDeque,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

/// Each further kernel in a module costs a fifth of the first, so a smaller batch saves no time.
const BATCH: std::ops::RangeInclusive<usize> = 8..=48;
/// How long a batch that is not full waits for its next member.
const LINGER: Duration = Duration::from_millis(1);

pub(super) trait Work: Send + Sized + 'static {
    fn can_join(&self, first: &Self) -> bool;

    /// Gives back what must be tried again.
    fn perform(batch: Vec<Self>, process: Result<&mut Process, DeviceError>) -> Vec<Self>;
}

pub(super) struct Staffing {
    pub most: usize,
    /// How many are started at once, before any work comes.
    pub eager: usize,
    /// How long work must have waited before each further one is started.
    pub patience: Duration,
}

struct Queue<W> {
    waiting: VecDeque<W>,
    /// Lanes that have a process, and that are starting one.
    staffed: usize,
    starting: usize,
    is_closed: bool,
}

type Hire = Box<dyn Fn(usize) -> Result<Process, DeviceError> + Send + Sync>;

pub(super) struct Station<W> {
    queue: Mutex<Queue<W>>,
    changed: Condvar,
    staffing: Staffing,
    /// Starts the process for a lane.
    hire: Hire,
}

impl<W: Work> Station<W> {
    pub fn open(
        staffing: Staffing,
        hire: impl Fn(usize) -> Result<Process, DeviceError> + Send + Sync + 'static,
    ) -> Result<Arc<Self>, DeviceError> {
        let queue = Mutex::new(Queue { waiting: VecDeque::new(), staffed: 0, starting: 0, is_closed: false });
        let station = Arc::new(Self { queue, changed: Condvar::new(), staffing, hire: Box::new(hire) });
        for lane in 0..station.staffing.most {
            let station = station.clone();
            thread::Builder::new()
                .spawn(move || station.serve(lane))
                .map_err(|error| DeviceError::Lost(error.to_string()))?;
        }
        Ok(station)
    }

    pub fn add(&self, work: W) {
        let mut queue = self.queue();
        queue.waiting.push_back(work);
        if queue.waiting.len() == 1 {
            self.changed.notify_all();
        }
    }

    /// The lanes end once nothing is waiting.
    pub fn close(&self) {
        self.queue().is_closed = true;
        self.changed.notify_all();
    }

    fn queue(&self) -> MutexGuard<'_, Queue<W>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, lane: usize) {
        let mut is_eager = lane < self.staffing.eager;
        while std::mem::take(&mut is_eager) || self.wait_until_needed(lane) {
            self.queue().starting += 1;
            let mut process = (self.hire)(lane);
            let mut queue = self.queue();
            queue.starting -= 1;
            // Where others can do the work, a process that cannot start is nobody's failure.
            if process.is_err() && queue.staffed + queue.starting > 0 {
                continue;
            }
            queue.staffed += 1;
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
            self.queue().staffed -= 1;
        }
    }

    /// False once the station has closed.
    fn wait_until_needed(&self, lane: usize) -> bool {
        let mut rounds = 0;
        loop {
            let Some(queue) = self.wait_for_work() else { return false };
            if lane == 0 && queue.staffed + queue.starting == 0 || rounds > lane {
                return true;
            }
            let is_overloaded = queue.staffed > 0;
            drop(queue);
            thread::sleep(self.staffing.patience);
            rounds = if is_overloaded && !self.queue().waiting.is_empty() { rounds + 1 } else { 0 };
        }
    }

    fn wait_for_work(&self) -> Option<MutexGuard<'_, Queue<W>>> {
        let queue = self.changed.wait_while(self.queue(), |queue| queue.waiting.is_empty() && !queue.is_closed);
        Some(queue.unwrap_or_else(PoisonError::into_inner)).filter(|queue| !queue.waiting.is_empty())
    }

    fn next_batch(&self) -> Option<Vec<W>> {
        let mut queue = self.wait_for_work()?;
        let mut batch = vec![queue.waiting.pop_front()?];
        let size = (queue.waiting.len() / self.staffing.most).clamp(*BATCH.start(), *BATCH.end());
        let mut has_lingered = false;
        while batch.len() < size && batch[0].can_join(&batch[0]) {
            let member = queue
                .waiting
                .iter()
                .position(|work| work.can_join(&batch[0]))
                .and_then(|index| queue.waiting.remove(index));
            match member {
                Some(member) => (_, has_lingered) = (batch.push(member), false),
                None if has_lingered => break,
                None => {
                    drop(queue);
                    thread::sleep(LINGER);
                    (queue, has_lingered) = (self.queue(), true);
                }
            }
        }
        Some(batch)
    }
}
