//! A launcher on the emulator. It runs in a process of its own, whose GPU is the stand-ins, with the run's buffers on it.

use crate::{
    base::RunContext,
    check::{CheckContext, Checked, Failure, Path, launch::Step},
    device::{DeviceError, LauncherProcess},
    finding::{Finding, Kind},
    sanitize::{Allocation, Argument, Buffer, End, Outcome, Pointer, Schedule},
    standin::{Report, Server, Session, Settings, TimeLimit},
};
use std::{net::Shutdown, os::unix::net::UnixStream, sync::mpsc, thread};

/// Gives what each of its launches and calls has found. The last stops the run if the launcher itself has failed.
pub(super) fn call(
    step: &Step,
    (buffers, allocations): (&mut [Buffer], &[Allocation]),
    schedule: Schedule,
    context: &mut CheckContext,
) -> Checked<Vec<Outcome>> {
    let Some(launcher) = step.kernel.launcher().map(|unit| unit.launcher(context)).transpose()?.flatten() else {
        return Err(Failure::internal("a kernel was taken for a launcher"));
    };
    let (arguments, library, deadline) =
        (step.arguments(Path::Emulator, context)?, launcher.code.library.clone(), context.deadline);
    let server = &Server::start().map_err(|error| Failure {
        unavailable: true,
        ..Finding::new(Kind::Unsupported, error.to_string()).fix(error.fix()).into()
    })?;
    let mut process = LauncherProcess::start(|command| server.attach(command))?;
    let (sender, receiver) = mpsc::channel::<(Vec<Vec<u8>>, UnixStream)>();
    // This thread answers the launcher's calls, so another must watch its process.
    let supervise = move || {
        let mut socket = None;
        let result = process.load(library, &deadline).and_then(|()| {
            let (arguments, connection) = receiver.recv().map_err(|_| DeviceError::Protocol)?;
            socket = Some(connection);
            process.call(arguments, &deadline)
        });
        let printed = process.finish();
        server.stop_accepting();
        // A child of the launcher's may still hold the other end. If that is closed already, so much the better.
        let _ = socket.map(|socket| socket.shutdown(Shutdown::Both));
        (result, printed)
    };
    let (mut outcomes, mut refused_launch) = (Vec::new(), None);
    let serve = |socket: UnixStream| -> Option<()> {
        let report = &mut |report: Report| outcomes.extend(report.outcomes.into_iter().map(|(_, outcome)| outcome));
        let settings = Settings { time: TimeLimit::All(deadline), schedule, schedules: 1, records: false };
        let mut session = Session::new(socket.try_clone().ok()?, settings, report)?;
        let addresses = allocations.iter().zip(&*buffers).map(|(about, buffer)| session.lend(about, buffer.clone()));
        let addresses: Vec<u64> = addresses.collect::<Option<_>>()?;
        for (table, pointer) in &step.pointers {
            let bytes = session.encode(addresses[pointer.buffer], &pointer.descriptor);
            session.lent(addresses[*table]).overwrite(pointer.offset, &bytes);
        }
        let mut encode = |it: &Pointer| Some(session.encode(addresses[it.buffer], &it.descriptor)).ok_or(());
        let values =
            arguments.iter().map(|it: &Argument| it.with_pointers(&mut encode)).collect::<Result<_, _>>().ok()?;
        sender.send((values, socket)).ok()?;
        session.serve();
        buffers.iter_mut().zip(addresses).for_each(|(buffer, address)| *buffer = std::mem::take(session.lent(address)));
        refused_launch = session.refused_launch.take();
        Some(())
    };
    let (served, supervised) = thread::scope(|scope| {
        let supervisor = thread::Builder::new().spawn_scoped(scope, RunContext::inherited(supervise)).ok()?;
        Some((server.accept().map(serve), supervisor.join().ok()?))
    })
    .ok_or_else(|| Failure::internal("the thread that watches a launcher has failed"))?;
    let (result, printed) = supervised;
    if served == Some(None) && !matches!(result, Err(DeviceError::Timeout)) {
        return Err(Failure::mistake(
            "the run's buffers do not fit the launcher's GPU",
            crate::base::Limit::Memory.fix("use smaller buffers"),
        ));
    }
    let stop = result.err().map(|error| match (&error, refused_launch) {
        (DeviceError::LauncherFailed(_), Some(finding)) => finding.at(&step.at),
        _ => failure(error, step, &printed).findings.remove(0),
    });
    outcomes.push(Outcome { printed, end: stop.map_or(End::Finished, End::Stopped), ..Vec::new().into() });
    Ok(outcomes)
}

/// For an error of the process that a launcher ran in, which has `printed` that.
pub(super) fn failure(error: DeviceError, step: &Step, printed: &str) -> Failure {
    let name = &step.kernel.signature().name;
    let undefined = printed.split_once("undefined symbol: ").and_then(|(_, rest)| rest.split([',', '\n']).next());
    let finding = match (&error, undefined) {
        (DeviceError::Lost(_), Some(symbol)) => {
            let message = format!(
                "`{name}` calls `{}`, which its file does not define",
                crate::frontend::symbols::readable(symbol)
            );
            Finding::new(Kind::Unsupported, message)
                .fix("include the file that defines it; a launcher cannot use cuBLAS, cuDNN or another library")
        }
        (DeviceError::Lost(how), None) => Finding::new(
            Kind::DeviceFault,
            format!("the launcher `{name}` has ended its process, with {how}"),
        )
        .fix(
            "let it return; if it has crashed, see that it does not read through its pointers, which are to the device",
        ),
        (DeviceError::Timeout, _) => {
            Finding::new(Kind::Timeout, format!("the launcher `{name}` was still running when the test's time ran out"))
                .fix(Finding::TIMEOUT_FIX)
        }
        _ => return Failure::from(error).at(&step.at),
    };
    finding.at(&step.at).into()
}
