//! Stream capture, which turns the work that streams are given into a graph.

use super::{EventState, Gpu, Graph, Handle, LEGACY_STREAM, Node, Operation, Task};
use crate::standin::error::{Error, Result, Status, require};

#[derive(Clone, Copy, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum CaptureMode {
    #[default]
    Global,
    ThreadLocal,
    Relaxed,
}

/// It has the handle of its graph.
pub struct Capture {
    origin: Handle,
    mode: CaptureMode,
    thread: u64,
    pub is_invalidated: bool,
}

impl Gpu<'_> {
    pub fn begin_capture(&mut self, stream: Handle, mode: CaptureMode, thread: u64) -> Result {
        require(stream != LEGACY_STREAM, Status::CaptureUnsupported)?;
        require(self.stream(stream)?.capture.is_none(), Status::IllegalState)?;
        let graph = self.new_handle();
        self.graphs.insert(graph, Graph::default());
        self.captures.insert(graph, Capture { origin: stream, mode, thread, is_invalidated: false });
        self.stream(stream)?.capture = Some((graph, Vec::new()));
        Ok(())
    }

    /// Gives the graph.
    pub fn end_capture(&mut self, stream: Handle, thread: u64) -> Result<Handle> {
        let (graph, last) = self.stream(stream)?.capture.clone().ok_or(Status::IllegalState)?;
        let capture = &self.captures[&graph];
        if capture.origin != stream {
            return Err(self.invalidate(graph, Status::CaptureUnmatched));
        }
        require(capture.mode == CaptureMode::Relaxed || capture.thread == thread, Status::CaptureWrongThread)?;
        let (joined, mut is_joined) = (self.graph(graph)?.with_ancestors(last), true);
        for stream in self.streams.values_mut() {
            let own = stream.capture.take_if(|(capture, _)| *capture == graph);
            is_joined &= own.is_none_or(|(_, last)| last.iter().all(|node| joined.contains(node)));
        }
        let is_invalidated = self.captures.remove(&graph).is_some_and(|capture| capture.is_invalidated);
        if is_invalidated || !is_joined {
            self.graphs.remove(&graph);
            return Err(if is_invalidated { Status::CaptureInvalidated } else { Status::CaptureUnjoined }.into());
        }
        Ok(graph)
    }

    pub(super) fn capture(&mut self, stream: Handle, task: Task) -> Result {
        let (graph, after) = self.active_capture(stream)?.ok_or(Status::IllegalState)?;
        let node = self.new_handle();
        self.graph(graph)?.nodes.insert(node, Node { task, after, is_enabled: true });
        self.stream(stream)?.capture = Some((graph, vec![node]));
        Ok(())
    }

    fn active_capture(&mut self, stream: Handle) -> Result<Option<(Handle, Vec<Handle>)>> {
        let capture = self.stream(stream)?.capture.clone();
        require(
            capture.as_ref().is_none_or(|(graph, _)| !self.captures[graph].is_invalidated),
            Status::CaptureInvalidated,
        )?;
        Ok(capture)
    }

    /// In a capture it adds no node, but names those that the stream has reached.
    pub fn record_event(&mut self, event: Handle, stream: Handle) -> Result {
        self.event(event)?;
        let Some((graph, nodes)) = self.active_capture(stream)? else {
            return self.submit(stream, Operation::Record(event));
        };
        self.event(event)?.state = EventState::Captured(graph, nodes);
        Ok(())
    }

    /// A stream that waits for a captured event joins that capture.
    pub fn wait_for_event(&mut self, event: Handle, stream: Handle) -> Result {
        let own = self.active_capture(stream)?;
        let (graph, nodes) = match (&self.event(event)?.state, &own) {
            (EventState::Captured(graph, nodes), _) => (*graph, nodes.clone()),
            (EventState::Recorded(..), Some((own, _))) => return Err(self.invalidate(*own, Status::CaptureIsolation)),
            (EventState::New, Some(_)) => return Ok(()),
            (_, None) => return self.submit(stream, Operation::Wait(event)),
        };
        require(self.captures.contains_key(&graph), Status::InvalidValue)?;
        match own.unwrap_or((graph, Vec::new())) {
            _ if stream == LEGACY_STREAM => Err(self.invalidate(graph, Status::CaptureImplicit)),
            (own, _) if own != graph => Err(self.invalidate(own, Status::CaptureMerge)),
            (_, last) => {
                self.stream(stream)?.capture =
                    Some((graph, itertools::Itertools::unique(last.into_iter().chain(nodes)).collect()));
                Ok(())
            }
        }
    }

    /// Gives the error of the call that has done it.
    pub(super) fn invalidate(&mut self, capture: Handle, status: Status) -> Error {
        self.captures.entry(capture).and_modify(|capture| capture.is_invalidated = true);
        status.into()
    }

    /// Before work in the legacy stream, which would have to wait for what is being captured.
    pub(super) fn require_no_blocking_capture(&mut self) -> Result {
        let blocking =
            self.captures.iter().find(|(_, it)| self.streams.get(&it.origin).is_some_and(|it| !it.is_non_blocking));
        blocking.map(|(&graph, _)| graph).map_or(Ok(()), |graph| Err(self.invalidate(graph, Status::CaptureImplicit)))
    }

    pub fn require_no_capture(&mut self) -> Result {
        self.captures
            .keys()
            .next()
            .copied()
            .map_or(Ok(()), |graph| Err(self.invalidate(graph, Status::CaptureUnsupported)))
    }

    /// Before a call such as `cudaMalloc`, which no graph would repeat. `mode` is the calling thread's.
    pub fn require_safe_call(&mut self, thread: u64, mode: CaptureMode) -> Result {
        let forbids = |capture: &Capture| match (mode, capture.mode) {
            (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
            (CaptureMode::Global, CaptureMode::Global) => true,
            _ => capture.thread == thread,
        };
        let graph = self.captures.iter().find(|(_, capture)| forbids(capture)).map(|(&graph, _)| graph);
        graph.map_or(Ok(()), |graph| Err(self.invalidate(graph, Status::CaptureUnsupported)))
    }
}
