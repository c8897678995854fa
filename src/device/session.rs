//! A GPU worker that one test keeps for itself, so that its buffers can stay on the device.

use super::{
    Command, DeviceError, Executed, Job,
    process::{IdleProcesses, Process},
};
use crate::sanitize::Deadline;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub struct Session {
    pub(super) process: Option<Process>,
    /// Where the worker goes when the session ends.
    pub(super) idle: Arc<IdleProcesses>,
}

impl Session {
    pub fn execute(&mut self, job: Job, deadline: &mut Deadline) -> Executed {
        let asked = Instant::now();
        let code = job.code();
        deadline.extend(asked.elapsed());
        match (code, &mut self.process) {
            (Ok(code), Some(process)) => process.execute(&code, job.commands, deadline),
            (code, _) => Executed::failed(code.err().unwrap_or(DeviceError::Protocol)),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let reset = |process: &mut Process| {
            process.execute(&[], vec![Command::Reset], &Deadline::for_setup(Duration::from_secs(10))).pieces.is_ok()
        };
        if let Some(process) = self.process.take_if(reset) {
            self.idle.give_back(process);
        }
    }
}
