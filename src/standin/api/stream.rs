//! Streams, events, host functions, and the calls by which the host waits.
//!
//! Work is done by the time that its call returns, so a query always says that it is, and counts as a wait.

use super::{Pointer, Session, device::PRIORITIES};
use crate::standin::{
    error::{Error, Result, Status, require},
    gpu::{CaptureMode, Event, EventState, Handle, LEGACY_STREAM, Operation, Stream},
};

const PER_THREAD_STREAM: Handle = 2;
const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;
/// In a capture, the event's use becomes a node.
const EXTERNAL: u32 = 1;

pub(super) fn calls(s: &mut Session) -> Option<Result> {
    calls! { s:
        "cudaDeviceSynchronize" | "cuCtxSynchronize" () => s.gpu.require_no_capture().and_then(|()| s.gpu.synchronize_all()),
        "cudaStreamSynchronize" | "cuStreamSynchronize" | "cudaStreamQuery" | "cuStreamQuery" (stream: Handle) => {
            s.stream(stream).and_then(|stream| s.gpu.synchronize_stream(stream))
        },
        "cudaStreamCreate" (out: Pointer<Handle>) => s.create_stream(out, 0, 0),
        "cudaStreamCreateWithFlags" | "cuStreamCreate" (out: Pointer<Handle>, flags: u32) => s.create_stream(out, flags, 0),
        "cudaStreamCreateWithPriority" | "cuStreamCreateWithPriority" (out: Pointer<Handle>, flags: u32, priority: i32) => {
            s.create_stream(out, flags, priority.clamp(PRIORITIES[1], PRIORITIES[0]))
        },
        "cudaStreamDestroy" | "cuStreamDestroy" (stream: Handle) => {
            require(stream != LEGACY_STREAM && s.gpu.streams.remove(&stream).is_some(), Status::InvalidHandle)
        },
        "cudaStreamGetFlags" | "cuStreamGetFlags" (stream: Handle, out: Pointer<u32>) => {
            s.stream(stream).and_then(|stream| s.put(out, s.gpu.streams[&stream].is_non_blocking.into()))
        },
        "cudaStreamGetPriority" | "cuStreamGetPriority" (stream: Handle, out: Pointer<i32>) => {
            s.stream(stream).and_then(|stream| s.put(out, s.gpu.streams[&stream].priority))
        },
        "cudaStreamGetId" | "cuStreamGetId" (stream: Handle, out: Pointer<u64>) => s.stream(stream).and_then(|stream| s.put(out, stream)),
        "cudaStreamGetDevice" | "cuStreamGetDevice" (stream: Handle, out: Pointer<i32>) => s.stream(stream).and_then(|_| s.put(out, 0)),
        "cuStreamGetCtx" (stream: Handle, out: Pointer<Handle>, green: Pointer<Handle>) => {
            let context = s.stream(stream).and_then(|_| s.current_context())?;
            s.put(out, context).and_then(|()| if s.is_version(2) { s.put_if_wanted(green, 0) } else { Ok(()) })
        },
        // A stream's attributes only steer caches and the scheduler.
        "cudaStreamSetAttribute" | "cuStreamSetAttribute" (stream: Handle) => s.stream(stream).map(drop),
        "cudaLaunchHostFunc" | "cuLaunchHostFunc" (stream: Handle, function: u64, data: u64) => {
            require(function != 0, Status::InvalidValue).and_then(|()| s.submit(stream, Operation::Host(function, [data, 0, 0])))
        },
        "cudaStreamAddCallback" | "cuStreamAddCallback" (stream: Handle, function: u64, data: u64) => {
            require(function != 0, Status::InvalidValue).and_then(|()| s.submit(stream, Operation::Host(function, [stream, 0, data])))
        },

        "cudaEventCreate" (out: Pointer<Handle>) => s.create_event(out, 0),
        "cudaEventCreateWithFlags" | "cuEventCreate" (out: Pointer<Handle>, flags: u32) => s.create_event(out, flags),
        "cudaEventDestroy" | "cuEventDestroy" (event: Handle) => require(s.gpu.events.remove(&event).is_some(), Status::InvalidHandle),
        "cudaEventRecord" | "cuEventRecord" (event: Handle, stream: Handle) => s.stream(stream).and_then(|stream| s.gpu.record_event(event, stream)),
        "cudaEventRecordWithFlags" | "cuEventRecordWithFlags" (event: Handle, stream: Handle, flags: u32) => match flags {
            EXTERNAL => s.submit(stream, Operation::Record(event)),
            _ => s.stream(stream).and_then(|stream| s.gpu.record_event(event, stream)),
        },
        "cudaStreamWaitEvent" | "cuStreamWaitEvent" (stream: Handle, event: Handle, flags: u32) => match flags {
            EXTERNAL => s.submit(stream, Operation::Wait(event)),
            _ => s.stream(stream).and_then(|stream| s.gpu.wait_for_event(event, stream)),
        },
        "cudaEventSynchronize" | "cuEventSynchronize" | "cudaEventQuery" | "cuEventQuery" (event: Handle) => s.gpu.synchronize_event(event),
        "cudaEventElapsedTime" | "cuEventElapsedTime" (out: Pointer<f32>, start: Handle, end: Handle) => {
            let [start, end] = [start, end].map(|event| match s.gpu.events.get(&event) {
                Some(&Event { is_timed: true, state: EventState::Recorded(_, time) }) => Ok(time),
                _ => Err(Status::InvalidHandle),
            });
            let (start, end) = (start?, end?);
            s.put(out, ((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
        },

        "cudaStreamBeginCapture" | "cuStreamBeginCapture" (stream: Handle, mode: u32) => {
            let stream = s.stream(stream)?;
            s.gpu.begin_capture(stream, CaptureMode::from_repr(mode).ok_or(Status::InvalidValue)?, s.call.thread)
        },
        "cudaStreamEndCapture" | "cuStreamEndCapture" (stream: Handle, out: Pointer<Handle>) => {
            let graph = s.stream(stream).and_then(|stream| s.gpu.end_capture(stream, s.call.thread));
            s.put_if_wanted(out, *graph.as_ref().unwrap_or(&0)).and(graph.map(drop))
        },
        "cudaStreamIsCapturing" | "cuStreamIsCapturing" (stream: Handle, out: Pointer<u32>) => s.tell_capture(stream, out).map(drop),
        "cudaStreamGetCaptureInfo" | "cuStreamGetCaptureInfo"
        (stream: Handle, status: Pointer<u32>, id: Pointer<u64>, graph: Pointer<Handle>, nodes: Pointer<u64>, sixth: u64, seventh: u64) => {
            let Some((capture, last)) = s.tell_capture(stream, status)? else { return Ok(()) };
            s.put_if_wanted(id, capture)?;
            if !s.is_version(2) {
                return Ok(());
            }
            let (edges, count) = if s.is_version(3) { (sixth, seventh) } else { (0, sixth) };
            s.put_if_wanted(graph, capture)?;
            s.put_if_wanted(Pointer::new(count), last.len())?;
            if nodes.0 != 0 {
                // The nodes are followed by as many zeros, which describe ordinary edges.
                let bytes = size_of_val(&last[..]) as u64;
                let list = s.gpu.process.map(2 * bytes + 1)?;
                s.gpu.process.write(list, bytemuck::cast_slice(&last))?;
                s.put(nodes, list).and_then(|()| s.put_if_wanted(Pointer::new(edges), list + bytes))?;
            }
            Ok(())
        },
        "cudaStreamUpdateCaptureDependencies" | "cuStreamUpdateCaptureDependencies" (stream: Handle, nodes: Pointer<Handle>) => {
            const REPLACE: u32 = 1;
            let first = if s.is_version(2) { 3 } else { 2 };
            let (count, flags) = (s.call.arguments[first] as usize, s.call.arguments[first + 1] as u32);
            let (stream, nodes) = (s.stream(stream)?, s.get_all(nodes, count)?);
            let (graph, last) = s.gpu.streams[&stream].capture.clone().ok_or(Status::IllegalState)?;
            s.require_nodes(graph, &nodes)?;
            let all = itertools::Itertools::unique(last.into_iter().filter(|_| flags != REPLACE).chain(nodes));
            s.gpu.stream(stream).map(|stream| stream.capture = Some((graph, all.collect())))
        },
        "cudaThreadExchangeStreamCaptureMode" | "cuThreadExchangeStreamCaptureMode" (mode: Pointer<u32>) => {
            let new = CaptureMode::from_repr(s.get(mode)?).ok_or(Status::InvalidValue)?;
            let old = std::mem::replace(&mut s.thread().capture_mode, new);
            s.put(mode, old as u32)
        },
    }
}

impl Session<'_> {
    /// The stream that the program means by a handle, which may be one of the default ones.
    pub(super) fn stream(&mut self, given: Handle) -> Result<Handle> {
        let stream = match given {
            0 if !self.call.is_per_thread => LEGACY_STREAM,
            0 | PER_THREAD_STREAM => {
                if self.thread().own_stream == 0 {
                    let (stream, name) =
                        (self.gpu.new_handle(), format!("the default stream of thread {}", self.call.thread));
                    self.gpu.streams.insert(stream, Stream::new(name, false, 0));
                    self.thread().own_stream = stream;
                }
                self.thread().own_stream
            }
            _ => given,
        };
        self.gpu.stream(stream).map(|_| stream)
    }

    pub(super) fn submit(&mut self, stream: Handle, operation: Operation) -> Result {
        let stream = self.stream(stream)?;
        self.gpu.submit(stream, operation)
    }

    fn create_stream(&mut self, out: Pointer<Handle>, flags: u32, priority: i32) -> Result {
        require(flags <= NON_BLOCKING, Status::InvalidValue)?;
        let stream = self.gpu.new_handle();
        self.streams_made += 1;
        self.gpu
            .streams
            .insert(stream, Stream::new(format!("stream {}", self.streams_made), flags == NON_BLOCKING, priority));
        self.put(out, stream)
    }

    fn create_event(&mut self, out: Pointer<Handle>, flags: u32) -> Result {
        const BETWEEN_PROCESSES: u32 = 4;
        require(flags < 8, Status::InvalidValue)?;
        if flags & BETWEEN_PROCESSES != 0 {
            return Err(Error::lacking("events that processes share"));
        }
        let event = self.gpu.new_handle();
        self.gpu.events.insert(event, Event { is_timed: flags & DISABLE_TIMING == 0, state: EventState::New });
        self.put(out, event)
    }

    /// Tells the program the stream's `cudaStreamCaptureStatus`, and gives its capture with its last nodes.
    fn tell_capture(&mut self, stream: Handle, out: Pointer<u32>) -> Result<Option<(Handle, Vec<Handle>)>> {
        let stream = self.stream(stream)?;
        let capture = self.gpu.streams[&stream].capture.clone();
        self.put(out, capture.as_ref().map_or(0, |(graph, _)| 1 + u32::from(self.gpu.captures[graph].is_invalidated)))?;
        Ok(capture)
    }
}
