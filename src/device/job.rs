//! Work for the GPU: it waits for its code, and then for a worker.

use super::{
    Code, Command, DeviceError, Executed, PendingCode, Promise,
    pool::{Work, WorkerPool},
    process::Process,
};
use crate::{base::RunContext, sanitize::Deadline};
use std::{
    sync::{
        Arc, RwLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

#[derive(Default)]
pub struct Job {
    /// Each with the number that the commands know it by.
    pub modules: Vec<(usize, PendingCode)>,
    pub commands: Vec<Command>,
}

impl Job {
    /// Waits for every module.
    pub(super) fn code(&self) -> Result<Vec<(usize, Code)>, DeviceError> {
        self.modules.iter().map(|(module, building)| Ok((*module, building.wait().clone()?))).collect()
    }
}

/// The microseconds that one test's jobs have spent on the GPU. Waiting for other tests is not counted.
#[derive(Clone, Default)]
pub struct DeviceTime(Arc<AtomicU64>);

impl DeviceTime {
    pub fn spent(&self) -> Duration {
        Duration::from_micros(self.0.load(Relaxed))
    }
}

pub(super) struct Submitted {
    pub job: Job,
    pub limit: Duration,
    pub run: RunContext,
    pub time: DeviceTime,
    pub promise: Promise<Executed>,
    /// It found too little memory beside other jobs, which may have been their fault.
    pub needs_all_memory: bool,
}

/// The GPUs' memory, which running jobs share.
static MEMORY: RwLock<()> = RwLock::new(());

impl Submitted {
    pub fn enqueue_when_built(self, pool: Arc<WorkerPool<Self>>) {
        match self.job.modules.iter().map(|(_, building)| building).find(|building| building.get().is_none()).cloned() {
            Some(building) => building.then(move || self.enqueue_when_built(pool)),
            None => pool.add(self),
        }
    }

    /// Gives itself back if it must be tried again.
    fn run(self, process: Result<&mut Process, DeviceError>) -> Option<Self> {
        self.run.make_current();
        let _shared = (!self.needs_all_memory).then(|| MEMORY.read());
        let _whole = self.needs_all_memory.then(|| MEMORY.write());
        let deadline = Deadline::after(self.limit.saturating_sub(self.time.spent()));
        let ready = if deadline.has_passed() { Err(DeviceError::Timeout) } else { self.job.code() };
        let executed = match ready.and_then(|code| Ok((code, process?))) {
            Ok((code, process)) => process.execute(&code, self.job.commands.clone(), &deadline),
            Err(error) => Executed::failed(error),
        };
        if matches!(executed.pieces, Err(DeviceError::OutOfMemory)) && !self.needs_all_memory {
            return Some(Self { needs_all_memory: true, ..self });
        }
        self.time.0.fetch_add(executed.time.as_micros() as u64, Relaxed);
        self.promise.fulfil(executed);
        None
    }
}

impl Work for Submitted {
    fn can_join(&self, _: &Self) -> bool {
        false
    }

    fn perform(mut batch: Vec<Self>, process: Result<&mut Process, DeviceError>) -> Vec<Self> {
        Vec::from_iter(batch.pop().and_then(|job| job.run(process)))
    }
}
