//! The bytes that a bulk copy or a `wgmma` takes from memory at once, and which of them are undefined.

use super::{Machine, access::Place, undefined::Taint};
use crate::{
    lanes::{
        Space,
        transfer::{copy, little_endian},
    },
    ptx::{emulator::semantics::Update, isa::Type},
    sanitize::{Access, AsyncOp, Fault, Loaded, RegionId, Scope, Span, Strength},
};

const WIDEST_PART: u64 = 16;

pub struct Payload {
    pub bytes: Vec<u8>,
    /// One for each byte, or none if all are defined.
    pub taints: Vec<Option<Taint>>,
}

impl From<Vec<u8>> for Payload {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, taints: Vec::new() }
    }
}

/// The parts of a region that a payload comes from or goes to.
pub struct Scattered {
    pub region: RegionId,
    pub spans: Vec<Span>,
}

impl Scattered {
    pub fn linear(Place { region, offset, .. }: Place, len: usize) -> Self {
        Self { region, spans: Vec::from_iter((len > 0).then_some(Span { offset, start: 0, len })) }
    }

    /// Each byte's offset in the region, and its place in the payload.
    fn bytes(&self) -> impl Iterator<Item = (u64, usize)> {
        self.spans
            .iter()
            .flat_map(|span| (0..span.len).map(|byte| (span.offset.wrapping_add(byte as u64), span.start + byte)))
    }
}

/// How a payload is combined with what it is written over.
#[derive(Clone, Copy)]
pub struct Reduction {
    pub update: Update,
    /// It flushes f32 subnormals, as an atomic on global memory does.
    pub flushes: bool,
}

impl Reduction {
    fn apply(self, old: &[u8], new: &[u8]) -> Option<u64> {
        let like = if self.update.ty == Type::F32 && !self.flushes { Space::Shared } else { Space::Global };
        self.update.apply(like, little_endian(old), little_endian(new), 0)
    }
}

impl Machine<'_> {
    fn bulk_access(&self, memory: &Scattered, by: Option<AsyncOp>) -> Access {
        let size = 1
            << memory.spans.iter().fold(WIDEST_PART, |all, span| all | span.offset | span.len as u64).trailing_zeros();
        let strength = if by.is_some() { Strength::Async } else { Strength::Plain };
        Access { strength, by, ..Access::plain(memory.region, size, self.site) }
    }

    pub(super) fn read_payload(
        &mut self,
        from: &Scattered,
        (lane, by): (usize, Option<AsyncOp>),
        payload: &mut Payload,
    ) -> Result<(), Fault> {
        let access = self.bulk_access(from, by);
        if self.memory.read_spans(&access, lane, &from.spans, &mut payload.bytes)? == Loaded::PartlyUndefined {
            payload.taints.resize(payload.bytes.len(), None);
            for (offset, place) in from.bytes() {
                payload.taints[place] = self.taint_in_memory(&Access { size: 1, ..access }, lane, offset);
            }
        }
        Ok(())
    }

    pub(super) fn write_payload(
        &mut self,
        to: &Scattered,
        (lane, by): (usize, Option<AsyncOp>),
        payload: &Payload,
        reduction: Option<Reduction>,
    ) -> Result<(), Fault> {
        let (mut access, mut taints) = (self.bulk_access(to, by), Vec::new());
        let byte = Access { size: 1, ..access };
        if !payload.taints.is_empty() {
            taints.extend(to.bytes().filter_map(|(offset, place)| Some((offset, payload.taints[place]?))));
        }
        if let Some(Reduction { update, .. }) = reduction {
            (access.size, access.align, access.strength) =
                (update.ty.size(), update.ty.size(), Strength::Atomic(Scope::Device));
            taints.extend(
                to.bytes().filter_map(|(offset, _)| Some((offset, self.taint_in_memory(&byte, lane, offset)?))),
            );
        }
        self.memory.write_spans(&access, lane, &to.spans, |part, place| {
            let new = &payload.bytes[place..place + part.len()];
            match reduction.and_then(|it| it.apply(part, new)) {
                Some(result) => part.copy_from_slice(&result.to_le_bytes()[..new.len()]),
                None => copy(part, new),
            }
        })?;
        taints.into_iter().for_each(|(offset, taint)| self.taint_memory(&byte, lane, offset, taint));
        Ok(())
    }
}
