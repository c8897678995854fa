//! A GPU worker that one test keeps for itself, so that its buffers can stay on the device.

use super::{Command, Executed, Job, process::Process};
use crate::sanitize::Deadline;
use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

/// Workers that finished sessions have left for later ones.
pub(super) type Spares = Arc<Mutex<Vec<Process>>>;

pub struct Session {
    pub(super) process: Option<Process>,
    pub(super) spares: Spares,
}

impl Session {
    pub fn execute(&mut self, job: Job, deadline: &mut Deadline) -> Executed {
        let asked = Instant::now();
        let code = job.code();
        deadline.extend(asked.elapsed());
        match (code, &mut self.process) {
            (Ok(code), Some(process)) => process.execute(&code, job.commands, deadline),
            (code, _) => Executed::failed(code.err().unwrap_or(super::DeviceError::Confused)),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let reset = |process: &mut Process| {
            process.execute(&[], vec![Command::Reset], &Deadline::for_setup(Duration::from_secs(10))).pieces.is_ok()
        };
        let sound = self.process.take_if(reset);
        self.spares.lock().unwrap_or_else(PoisonError::into_inner).extend(sound);
    }
}
