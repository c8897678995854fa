//! Streams and events: what each operation comes after.

use super::{
    Allocation, Class, Gpu, Graph, Handle, Launch, Transfer,
    timeline::{Access, Clock, Lane, Position},
};
use crate::{
    finding::{Direction, Finding, Misuse, Work},
    sanitize::Footprint,
    standin::{
        backtrace::Caller,
        error::{Error, Result, Status},
    },
};
use itertools::Itertools;
use std::{rc::Rc, sync::Arc, time::Instant};

pub const LEGACY_STREAM: Handle = 1;

#[derive(Clone)]
pub enum Operation {
    Launch(Launch),
    Transfer(Transfer),
    /// A function of the program's, with its arguments.
    Host(u64, [u64; 3]),
    /// Of the allocation that was reserved at this address.
    Allocate(u64),
    Free(u64),
    Record(Handle),
    Wait(Handle),
    Graph(Graph),
    Empty,
}

#[derive(Clone)]
pub struct Task {
    pub operation: Operation,
    pub caller: Caller,
}

#[derive(Default)]
pub struct Stream {
    /// As a finding calls it.
    pub name: String,
    /// It neither waits for the legacy stream nor holds that up.
    pub is_non_blocking: bool,
    pub priority: i32,
    /// The capture that it is part of, and the nodes that the next will depend on.
    pub capture: Option<(Handle, Vec<Handle>)>,
    pub(super) clock: Clock,
    /// Its last operation, if that is a launch which may still be running.
    pub(super) last_launch: Option<LastLaunch>,
}

pub(super) struct LastLaunch {
    pub time: u64,
    after: Clock,
    footprint: Option<Arc<Footprint>>,
}

impl Stream {
    pub fn new(name: String, is_non_blocking: bool, priority: i32) -> Self {
        Self { name, is_non_blocking, priority, ..Self::default() }
    }

    pub(super) fn legacy() -> Self {
        Self::new("the default stream".into(), false, 0)
    }
}

#[derive(Default)]
pub struct Event {
    pub is_timed: bool,
    pub state: EventState,
}

#[derive(Default)]
pub enum EventState {
    #[default]
    New,
    Recorded(Clock, Instant),
    /// With the capture, and the nodes that it stands for.
    Captured(Handle, Vec<Handle>),
}

impl Gpu<'_> {
    pub fn stream(&mut self, stream: Handle) -> Result<&mut Stream> {
        Ok(self.streams.get_mut(&stream).ok_or(Status::InvalidHandle)?)
    }

    pub fn event(&mut self, event: Handle) -> Result<&mut Event> {
        Ok(self.events.get_mut(&event).ok_or(Status::InvalidHandle)?)
    }

    /// A launch's line is its kernel's, so only the others need to know who called.
    pub fn task(&mut self, operation: Operation) -> Result<Task> {
        let has_accesses = matches!(operation, Operation::Transfer(_) | Operation::Allocate(_) | Operation::Free(_));
        Ok(Task { operation, caller: if has_accesses { self.caller()? } else { Caller::default() } })
    }

    /// Runs it, or adds it to the stream's capture.
    pub fn submit(&mut self, stream: Handle, operation: Operation) -> Result {
        let task = self.task(operation)?;
        if self.stream(stream)?.capture.is_some() {
            return self.capture(stream, task);
        }
        let last = self.stream(stream)?.last_launch.take();
        let clock = self.stream(stream)?.clock.clone();
        let end = match &task.operation {
            Operation::Launch(launch) => {
                // A dependent launch that has no wait at all is simply not ordered after the one before.
                let (start, earlier) = match last.filter(|_| launch.is_dependent) {
                    Some(last) if !launch.function.waits_for_earlier => (last.after, None),
                    last => (clock.clone(), last.and_then(|last| last.footprint)),
                };
                let start = self.with_implicit_waits(stream, start)?;
                let position = self.timeline.next((stream, 0), start);
                let footprint = self.launch(launch, &position, earlier)?.map(Arc::new);
                self.stream(stream)?.last_launch =
                    Some(LastLaunch { time: position.time, after: position.after.clone(), footprint });
                let mut end = position.end();
                end.join(&clock);
                end
            }
            _ => {
                let start = self.with_implicit_waits(stream, clock)?;
                self.perform(&task, (stream, 0), start, &mut 0)?
            }
        };
        if !self.stream(stream)?.is_non_blocking && stream != LEGACY_STREAM {
            self.blocking_work.join(&end);
            self.timeline.prune(&mut self.blocking_work);
        }
        let own = &mut self.streams.get_mut(&stream).ok_or(Status::InvalidHandle)?.clock;
        *own = end;
        self.timeline.prune(own);
        Ok(())
    }

    fn with_implicit_waits(&mut self, stream: Handle, mut clock: Clock) -> Result<Clock> {
        if stream == LEGACY_STREAM {
            self.require_no_blocking_capture()?;
            clock.join(&self.blocking_work);
        } else if !self.stream(stream)?.is_non_blocking {
            clock.join(&self.streams[&LEGACY_STREAM].clock);
        }
        Ok(clock)
    }

    /// Gives what is over when it is. `branches` counts the lanes that the graph in hand has added.
    pub(super) fn perform(&mut self, task: &Task, lane: Lane, after: Clock, branches: &mut u32) -> Result<Clock> {
        let mut position = self.timeline.next(lane, after);
        match &task.operation {
            Operation::Launch(launch) => drop(self.launch(launch, &position, None)?),
            Operation::Transfer(transfer) => self.transfer(transfer, &task.caller, &position)?,
            &Operation::Host(function, arguments) => self.call_host_function(function, arguments, &position.after)?,
            &Operation::Allocate(start) => {
                self.make_live(start)?;
                self.write_whole(start, &task.caller, &position);
            }
            &Operation::Free(start) => {
                self.require_freeable(start, |it| [Class::Device, Class::Managed].contains(&it.class))?;
                self.write_whole(start, &task.caller, &position);
                self.free(start, task.caller.clone())?;
            }
            &Operation::Record(event) => {
                self.event(event)?.state = EventState::Recorded(position.after.clone(), Instant::now())
            }
            &Operation::Wait(event) => {
                if let EventState::Recorded(clock, _) = &self.event(event)?.state {
                    position.after.join(clock);
                }
            }
            Operation::Graph(graph) => return self.run_graph(graph, lane, position.end(), branches),
            Operation::Empty => {}
        }
        Ok(position.end())
    }

    /// `accepts` says whether the call in hand is one that frees such an allocation.
    pub fn require_freeable(&self, address: u64, accepts: impl Fn(&Allocation) -> bool) -> Result {
        let allocation = self.memory.get(&address).filter(|it| accepts(it));
        if allocation.is_some_and(|it| it.is_live()) {
            return Ok(());
        }
        let misuse = Misuse::InvalidFree { call: self.call.to_string(), address, is_freed: allocation.is_some() };
        Err(Error::found(Status::InvalidValue, misuse))
    }

    /// To make or free an allocation in a stream conflicts with every use of it.
    fn write_whole(&mut self, start: u64, caller: &Caller, position: &Position) {
        let (by, bytes) = (self.work(&caller.name, caller, position), Vec::from_iter(Some(0..self.memory[&start].len)));
        let access = Access { by, at: None, direction: Direction::Write, is_atomic: false, is_staged: false, bytes };
        let races = self.note_accesses(vec![(start, access)], position);
        if !races.is_empty() {
            self.report_call(races);
        }
    }

    pub(super) fn work(&self, name: &str, caller: &Caller, position: &Position) -> Rc<(Work, Caller)> {
        let (stream, branch) = (self.streams.get(&position.lane.0).map_or("a stream", |it| &it.name), position.lane.1);
        let stream = if branch == 0 { stream.into() } else { format!("a branch of a graph in {stream}") };
        Rc::new((Work { name: name.into(), stream }, caller.clone()))
    }

    /// Of one operation, each with its allocation. Gives their races with other work.
    pub(super) fn note_accesses(&mut self, accesses: Vec<(u64, Access)>, position: &Position) -> Vec<Finding> {
        let mut races = Vec::new();
        for (start, access) in &accesses {
            let kind = (access.direction, access.is_atomic);
            let conflicts = self.timeline.conflicts(*start, &position.after, kind, &access.bytes);
            let Some((offset, other)) = conflicts.find_or_first(|(_, it)| !it.is_staged) else { continue };
            let [later, earlier] = [access, other].map(|it| (it.by.0.clone(), it.direction));
            let [at, others] =
                [access, other].map(|it| it.at.clone().or_else(|| self.lines.of(&it.by.1, None, &mut self.process)));
            let related = Vec::from_iter(others.map(|at| (format!("the access by `{}`", other.by.0.name), at)));
            let element = self.memory[start].element(offset as u64);
            let (call, is_staged) = (&other.by.1, other.is_staged);
            let notes = Vec::from_iter(
                call.looks_synchronous()
                    .then(|| format!("`{}` may return before its bytes have reached the device", call.name)),
            );
            races.push(Finding {
                at,
                related,
                notes,
                ..Misuse::StreamRace { later, earlier, element, is_staged }.into()
            });
        }
        accesses.into_iter().for_each(|(start, access)| self.timeline.note(start, position, access));
        races
    }

    pub fn synchronize_stream(&mut self, stream: Handle) -> Result {
        if let Some((capture, _)) = self.stream(stream)?.capture {
            return Err(self.invalidate(capture, Status::CaptureUnsupported));
        }
        let own = self.stream(stream)?.clock.clone();
        let clock = if stream == LEGACY_STREAM { self.with_implicit_waits(stream, own)? } else { own };
        self.wait_for(Some(&clock))
    }

    pub fn synchronize_event(&mut self, event: Handle) -> Result {
        match &self.event(event)?.state {
            EventState::New => Ok(()),
            EventState::Recorded(clock, _) => {
                let clock = clock.clone();
                self.wait_for(Some(&clock))
            }
            &EventState::Captured(capture, _) => Err(self.invalidate(capture, Status::CapturedEvent)),
        }
    }
}
