//! Lets scripts in the test process call an embedder's Rust functions, which stay in the embedder's own process.
//!
//! Each thread that calls them has a connection, and a thread on the other side that answers it.

use super::threads::stack_bytes;
use crate::{
    base::wire,
    script::{HOST_FUNCTIONS, HostFunction, Value},
};
use serde::{Deserialize, Serialize};
use std::{
    cell::RefCell,
    ffi::OsString,
    fs, io,
    os::unix::{
        fs::PermissionsExt,
        net::{UnixListener, UnixStream},
    },
    panic::{self, AssertUnwindSafe},
    thread,
};

/// The function's result, or the message of its panic.
type Answer = Result<Result<Value, String>, String>;

/// Where the functions are served, and the usage and help of each.
#[derive(Serialize, Deserialize)]
pub(super) struct Directory(OsString, Vec<(String, String)>);

pub(super) struct Server(tempfile::TempDir, &'static [HostFunction]);

impl Server {
    /// `None` if there are no functions.
    pub fn start() -> io::Result<Option<Self>> {
        let Some(functions) = HOST_FUNCTIONS.get().filter(|functions| !functions.is_empty()) else { return Ok(None) };
        let server =
            Self(tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir()?, functions);
        let listener = UnixListener::bind(server.directory().0)?;
        let answer = |socket: UnixStream| -> io::Result<()> {
            loop {
                let (index, args): (usize, Vec<Value>) = wire::receive(&socket)?;
                let answer = panic::catch_unwind(AssertUnwindSafe(|| (functions[index].body)(&args)));
                wire::send(&socket, &answer.map_err(|payload| crate::base::panic_message(&*payload).to_owned()))?;
            }
        };
        // A caller whose thread cannot be started finds its connection closed.
        let stack = stack_bytes(crate::base::RunContext::current().limits().jobs);
        let serve = move |socket| _ = thread::Builder::new().stack_size(stack).spawn(move || answer(socket));
        thread::Builder::new().spawn(move || listener.incoming().flatten().for_each(serve))?;
        Ok(Some(server))
    }

    pub fn directory(&self) -> Directory {
        Directory(
            self.0.path().join("s").into(),
            self.1.iter().map(|it| (it.usage.clone(), it.about.clone())).collect(),
        )
    }
}

impl Directory {
    /// Gives this process's scripts a stand-in for each function.
    pub fn register(self) {
        let stand_in = |(index, (usage, about))| {
            let path = self.0.clone();
            let body = move |args: &[Value]| {
                let answer = call(&path, index, args).map_err(|error| format!("the host gave no answer: {error}"))?;
                answer.unwrap_or_else(|message| panic::resume_unwind(Box::new(message)))
            };
            HostFunction { usage, about, body: Box::new(body) }
        };
        HOST_FUNCTIONS.get_or_init(|| self.1.iter().cloned().enumerate().map(stand_in).collect());
    }
}

fn call(path: &OsString, index: usize, args: &[Value]) -> io::Result<Answer> {
    thread_local!(static CONNECTION: RefCell<Option<UnixStream>> = const { RefCell::new(None) });
    let socket = CONNECTION.take().map_or_else(|| UnixStream::connect(path), Ok)?;
    wire::send(&socket, &(index, args))?;
    let answer = wire::receive(&socket)?;
    CONNECTION.set(Some(socket));
    Ok(answer)
}
