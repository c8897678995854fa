//! A back end's processes. Each thread that needs one gets its own, and one that dies, hangs or is outdated is replaced.

use super::{
    BackendError, Name, Route,
    protocol::{Hello, Reply, Request, Rule, RuleKind, VERSION},
};
use crate::{
    base::{Limit, Subprocess, Version, version},
    data::Type,
    ir::Op,
    sanitize::Deadline,
};
use itertools::Itertools;
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    io::{self, BufRead, ErrorKind, Write},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

const LINES_SHOWN: usize = 12;
const LEAST_START_LIMIT: Duration = Duration::from_secs(5);

pub struct Backend {
    /// As the user gave it.
    pub program: PathBuf,
    /// The file that it names, which `watch` watches.
    pub file: PathBuf,
    state: Mutex<State>,
}

/// Of one build of the program.
#[derive(Default)]
struct State {
    version: Version,
    description: Option<Arc<Description>>,
    idle: Vec<Subprocess>,
}

/// What a back end has told of itself.
pub struct Description {
    pub name: Name,
    pub routes: Vec<Route>,
    pub rules: Vec<Rule>,
    operations: Option<BTreeMap<String, Vec<String>>>,
}

impl Description {
    fn new(Hello { protocol, name, paths, rules, operations }: Hello) -> Result<Self, BackendError> {
        let named = rules.iter().flat_map(|rule| match &rule.kind {
            RuleKind::Definition { op, types, .. } => [std::slice::from_ref(op), types].concat(),
            RuleKind::Accuracy { ops, .. } => ops.clone(),
            RuleKind::FlushSubnormals | RuleKind::RobustAccess => Vec::new(),
        });
        let is_known = |word: &String| {
            Op::ALL.iter().any(|op| op.name() == word) || Type::SCRIPTED.iter().any(|ty| ty.to_string() == *word)
        };
        let unknown = named.into_iter().find(|word| !is_known(word));
        let problem = match Name::from(&name) {
            _ if unknown.is_some() => {
                format!("a rule names `{}`, which is no operation or type", unknown.unwrap_or_default())
            }
            _ if protocol != VERSION => format!("it speaks version {protocol}, and this is version {VERSION}"),
            _ if paths.is_empty() => "it has no path".into(),
            Ok(name) if Self::is_name(&name) => return Ok(Self { name, routes: paths, rules, operations }),
            _ => format!(
                "its name {name:?} is taken, or is not a lower-case letter and up to 15 more, digits or underscores"
            ),
        };
        Err(BackendError::Protocol(problem))
    }

    /// Reports give the words that are left out to our own paths, and to a check's stated answers.
    pub fn is_name(name: &str) -> bool {
        crate::base::regex!("^[a-z][a-z0-9_]*$").is_match(name)
            && !["reference", "emulator", "direct", "compiled", "resident", "expect", "oracle"].contains(&name)
    }

    /// Whether it has declared the operation for these types. One that declares none is taken to have all.
    pub fn has(&self, operation: &str, types: &[Type]) -> bool {
        let takes = |known: &Vec<String>| known.is_empty() || types.iter().all(|ty| known.contains(&ty.to_string()));
        self.operations.as_ref().is_none_or(|all| all.get(operation).is_some_and(takes))
    }
}

impl Backend {
    /// Nothing is started until it is needed.
    pub fn new(program: &Path) -> Self {
        let folders = std::env::var_os("PATH").filter(|_| !program.as_os_str().as_encoded_bytes().contains(&b'/'));
        let found = folders.iter().flat_map(std::env::split_paths).map(|it| it.join(program)).find(|it| it.is_file());
        Self { program: program.into(), file: found.unwrap_or(program.into()), state: Mutex::default() }
    }

    /// What is known of the file as it now is.
    fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        let (version, mut state) = (version(&self.file), self.state.lock());
        if state.version != version {
            *state = State { version, ..State::default() };
        }
        state
    }

    pub fn description(&self, deadline: &mut Deadline) -> Result<Arc<Description>, BackendError> {
        let (version, known) = {
            let state = self.state();
            (state.version, state.description.clone())
        };
        if let Some(description) = known {
            return Ok(description);
        }
        let (process, description) = self.start(deadline)?;
        if let Some(mut state) = Some(self.state()).filter(|state| state.version == version) {
            state.description = Some(description.clone());
            state.idle.push(process);
        }
        Ok(description)
    }

    /// Its start is not counted against the test.
    fn start(&self, deadline: &mut Deadline) -> Result<(Subprocess, Arc<Description>), BackendError> {
        let started = Instant::now();
        let mut process = Subprocess::start_filter(Command::new(&self.file))
            .map_err(|error| BackendError::NotStarted(error.to_string()))?;
        let limit = Deadline::after(deadline.limit.max(LEAST_START_LIMIT));
        let Reply::Hello(hello) = exchange(&mut process, &Request::Hello { protocol: VERSION }, &limit)? else {
            return Err(BackendError::Protocol("its first answer is not `hello`".into()));
        };
        deadline.extend(started.elapsed());
        Ok((process, Description::new(hello)?.into()))
    }

    /// `expected` takes the answer that fits the request. What the back end prints meanwhile is added to `printed`.
    pub fn ask<T>(
        &self,
        request: &Request,
        expected: impl FnOnce(Reply) -> Option<T>,
        deadline: &mut Deadline,
        printed: &mut String,
    ) -> Result<T, BackendError> {
        let (version, idle) = {
            let mut state = self.state();
            (state.version, state.idle.pop())
        };
        let idle = idle.and_then(|mut process| process.is_alive().then_some(process));
        let mut process = idle.map_or_else(|| self.start(deadline).map(|(process, _)| process), Ok)?;
        let answer = match exchange(&mut process, request, deadline)? {
            Reply::Lacks(what) => Err(BackendError::Lacks(what)),
            Reply::Error(what) => Err(BackendError::Failed(what)),
            reply => Ok(expected(reply).ok_or(BackendError::Protocol("its answer does not fit the request".into()))?),
        };
        *printed += &process.take_output();
        // After a fault on the GPU, the driver refuses every later call of that process.
        let is_spoiled = matches!(request, Request::Run { path, .. } if *path != Route::Reference)
            && matches!(answer, Err(BackendError::Failed(_)));
        if let Some(mut state) = Some(self.state()).filter(|state| state.version == version && !is_spoiled) {
            state.idle.push(process);
        }
        answer
    }
}

/// After an error the process is of no further use.
fn exchange(process: &mut Subprocess, request: &Request, deadline: &Deadline) -> Result<Reply, BackendError> {
    let mut line = serde_json::to_vec(request).map_err(|error| BackendError::Protocol(error.to_string()))?;
    line.push(b'\n');
    let read = if let Request::Run { reads, .. } = request { reads.iter().map(|it| it.bytes + 2).sum() } else { 0 };
    match send(process, &line, deadline).and_then(|()| receive(process, 2 * read, deadline)) {
        Ok(line) => serde_json::from_slice(&line).map_err(|error| {
            BackendError::Garbled(format!(
                "it answers `{:.60}`, which cannot be read: {error}",
                String::from_utf8_lossy(&line).trim_end()
            ))
        }),
        Err(error) if error.kind() == ErrorKind::TimedOut => Err(BackendError::Timeout),
        Err(error) if error.kind() == ErrorKind::InvalidData => Err(BackendError::Garbled(error.to_string())),
        Err(_) => {
            let (status, printed) = (process.end(), process.take_output());
            Err(BackendError::Ended(status, printed.lines().tail(LINES_SHOWN).join("\n")))
        }
    }
}

/// A further line would be taken for the answer to the next request.
fn require_silence(process: &mut Subprocess) -> io::Result<()> {
    process.socket.get_ref().set_nonblocking(true)?;
    let has_more = process.socket.fill_buf().is_ok_and(|more| !more.is_empty());
    process.socket.get_ref().set_nonblocking(false)?;
    if has_more {
        Err(io::Error::new(ErrorKind::InvalidData, "it has printed more than one line for a request"))
    } else {
        Ok(())
    }
}

fn send(process: &mut Subprocess, mut line: &[u8], deadline: &Deadline) -> io::Result<()> {
    require_silence(process)?;
    let mut socket = process.socket.get_ref();
    socket.set_write_timeout(Some(Subprocess::POLL))?;
    while !line.is_empty() {
        match socket.write(line) {
            Ok(count) => line = &line[count..],
            Err(error) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return Err(error),
            Err(_) if deadline.has_passed() => return Err(ErrorKind::TimedOut.into()),
            Err(_) => {}
        }
    }
    Ok(())
}

/// The line may be longer than a file by `output_bytes`.
fn receive(process: &mut Subprocess, output_bytes: usize, deadline: &Deadline) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    while line.last() != Some(&b'\n') {
        process.await_data(|| deadline.has_passed())?;
        let count = process.socket.buffer().read_until(b'\n', &mut line)?;
        process.socket.consume(count);
        if count == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        } else if deadline.has_passed() {
            return Err(ErrorKind::TimedOut.into());
        } else if !Limit::File.allows(line.len().saturating_sub(output_bytes)) {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                format!("its answer is past {}", Limit::File.describe()),
            ));
        }
    }
    Ok(line)
}
