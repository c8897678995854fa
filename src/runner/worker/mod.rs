//! The test process: runs the jobs that the supervisor assigns, on threads that share the devices and the cores.

mod queue;
mod thread;

use super::{
    RunError, ScriptThreads,
    protocol::{Message, Request, Setup},
};
use crate::{
    backend::Backend,
    base::{RunContext, wire},
    device::Devices,
    script::Settings,
};
use queue::Queue;
use std::sync::Arc;
use thread::{Computing, TestThread};

pub fn serve() -> Result<(), RunError> {
    // This fails only if it was started by hand.
    let _ = rustix::process::setsid();
    let (mut limits, mut latest) = Default::default();
    // A cancellation is heeded on arrival, while this thread is still busy with the assignment.
    let (socket, requests) = wire::requests(move |request| {
        match &request {
            Request::Setup(setup) => limits = setup.limits,
            Request::Run(_) => latest = RunContext::new(limits),
            Request::Cancel(why) => latest.cancel(*why),
            _ => {}
        }
        Some((request, RunContext::clone(&latest)))
    })?;
    let mut settings = Settings::new(Arc::new(Devices::new(1)));
    let mut threads = None;
    for (request, context) in requests {
        match request {
            Request::Setup(setup) => {
                let Setup {
                    limits,
                    gpus,
                    backend,
                    paths,
                    seed,
                    timeout,
                    writable,
                    allows_exec,
                    is_strict,
                    sanitizer,
                    host_functions,
                } = *setup;
                host_functions.into_iter().for_each(|functions| functions.register());
                let devices = Arc::new(Devices::new(limits.jobs).with_gpus(gpus));
                let writable = writable.into_iter().map(Into::into).collect();
                settings = Settings {
                    devices,
                    backend: backend.map(|program| Arc::new(Backend::new(program.as_ref()))),
                    paths,
                    seed,
                    timeout,
                    writable,
                    golden: None,
                    allows_exec,
                    is_strict,
                    sanitizer,
                };
            }
            Request::WarmUp => settings.devices.warm_up(),
            Request::Require(path) => wire::send(&socket, &path.require(&settings.devices))?,
            Request::Golden(golden) => settings.golden = Some(golden),
            Request::Cancel(_) => {}
            Request::Run(mut assignment) => {
                context.make_current();
                let queue = Queue::new(std::mem::take(&mut assignment.jobs));
                let computing = Computing::default();
                let work =
                    |send: &dyn Fn(Message)| TestThread::new(&settings, &assignment, &queue, send).work(&computing);
                let threads = match &mut threads {
                    Some(threads) => threads,
                    none => none.insert(ScriptThreads::new(context.limits().jobs)?),
                };
                let mut was_cancelled = false;
                let cancellation = threads.run(assignment.threads, work, |mut batch, cancellation| {
                    batch.extend(
                        cancellation.filter(|_| !std::mem::replace(&mut was_cancelled, true)).map(Message::Cancelling),
                    );
                    batch.extend(computing.overdue().filter(|_| !was_cancelled).map(Message::Overdue));
                    if batch.is_empty() { Ok(()) } else { wire::send(&socket, &batch) }
                })?;
                wire::send(&socket, &vec![Message::Ended(cancellation)])?;
            }
        }
    }
    Ok(())
}
