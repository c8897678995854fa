//! From the return addresses of a call to the line of the user's host code that made it.

use super::process::Process;
use crate::{
    base::Location,
    frontend::{debug_sections, symbols::last_name, users_source},
};
use addr2line::Context;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

/// A call that may have to be named later.
#[derive(Clone, Default)]
pub struct Caller {
    pub name: Rc<str>,
    pub frames: Rc<[u64]>,
}

impl Caller {
    /// It is a copy or a fill that takes no stream.
    pub fn looks_synchronous(&self) -> bool {
        self.name.contains("Mem") && !self.name.contains("Async") && !self.name.contains("Graph")
    }
}

#[derive(Default)]
pub struct Lines {
    /// `None` for a file without debug information.
    files: HashMap<PathBuf, Option<Context<gimli::EndianRcSlice<gimli::LittleEndian>>>>,
    /// By return address: the functions that are inlined there, from the innermost on, if they are in the user's files.
    frames: HashMap<u64, Vec<(String, Location)>>,
}

impl Lines {
    /// nvcc makes a host function of each `kernel`, which has the kernel's name and line. That is passed over.
    pub fn of(&mut self, caller: &Caller, kernel: Option<&str>, process: &mut Process) -> Option<Location> {
        caller.frames.iter().find_map(|&address| {
            if !self.frames.contains_key(&address) {
                let functions = self.resolve(address, process).unwrap_or_default();
                self.frames.insert(address, functions);
            }
            let is_stub = |function: &str| {
                kernel.is_some_and(|it| last_name(it) == last_name(function)) || function.contains("__device_stub")
            };
            self.frames[&address].iter().find(|(function, _)| !is_stub(function)).map(|(_, at)| at.clone())
        })
    }

    fn resolve(&mut self, address: u64, process: &mut Process) -> Option<Vec<(String, Location)>> {
        // A return address may already belong to the next line.
        let (path, address) = process.locate(address - 1).ok()?;
        let read = |path: &PathBuf| Context::from_dwarf(debug_sections(&std::fs::read(path).ok()?)?).ok();
        let context = self.files.entry(path).or_insert_with_key(read).as_ref()?;
        let (mut frames, mut found) = (context.find_frames(address).skip_all_loads().ok()?, Vec::new());
        while let Some(frame) = frames.next().ok()? {
            let function = frame.function.as_ref().and_then(|it| it.raw_name().ok()).unwrap_or_default().into_owned();
            let at = frame.location.and_then(|it| Some(users_source(Path::new(it.file?))?.at(it.line?, 0)));
            found.extend(at.map(|at| (function, at)));
        }
        Some(found)
    }
}
