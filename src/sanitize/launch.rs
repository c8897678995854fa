//! One launch of a kernel, as either engine sees it: its grid, its arguments and its buffers.

use super::{Buffer, Deadline, Overlap, Region, Schedule, TargetGpu};
use crate::{data::Descriptor, finding::Sizing, ir::Signature, lanes::Geometry};
use std::sync::{Arc, atomic::AtomicBool};

#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    /// An index into the run's buffers.
    Buffer(usize),
    /// The bytes of a value.
    Value(Vec<u8>),
}

/// One parameter as a compiled kernel takes it: a number, a pointer, or a struct that may hold pointers.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Argument {
    /// With zeros in the place of each pointer.
    pub bytes: Vec<u8>,
    pub pointers: Vec<Pointer>,
}

/// A place among some bytes that refers to a buffer.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Pointer {
    pub offset: usize,
    pub buffer: usize,
    pub descriptor: Descriptor,
}

impl Argument {
    /// The bytes, with what an engine makes of each pointer.
    pub fn with_pointers<E>(&self, mut encode: impl FnMut(&Pointer) -> Result<Vec<u8>, E>) -> Result<Vec<u8>, E> {
        let mut bytes = self.bytes.clone();
        for pointer in &self.pointers {
            bytes[pointer.offset..][..pointer.descriptor.bytes()].copy_from_slice(&encode(pointer)?);
        }
        Ok(bytes)
    }
}

/// A row of the table of allocations. The table outlives a launch, and a buffer's address follows from its row alone,
/// so a kernel can reach a buffer through a pointer that an earlier one stored.
#[derive(Clone, Debug)]
pub struct Allocation {
    pub name: String,
    /// The size of an element.
    pub element: usize,
    pub is_writable: bool,
    pub sizing: Sizing,
    /// A flag for each element, which a load of it sets. Only an experiment asks for them.
    pub reads: Option<Arc<[AtomicBool]>>,
}

impl Allocation {
    pub fn new(name: String, element: usize, is_writable: bool) -> Self {
        Self { name, element, is_writable, sizing: Sizing::Buffer, reads: None }
    }
}

pub struct Launch<'a> {
    pub signature: &'a Signature,
    pub grid: [u32; 3],
    /// In workgroups. It divides the grid.
    pub cluster: [u32; 3],
    pub overlap: Overlap,
    /// One for each parameter of the signature.
    pub args: &'a [Arg],
    /// One for each buffer.
    pub allocations: &'a [Allocation],
    /// Run only these clusters.
    pub sample: Option<&'a [u32]>,
    pub deadline: Deadline,
    pub options: Options,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub schedule: Schedule,
    pub gpu: TargetGpu,
    /// For about how many more accesses a launch goes on after its first error. `None` for all of them.
    pub work_after_error: Option<u64>,
    /// The outcome is to tell which bytes were read and written.
    pub wants_touches: bool,
}

impl Launch<'_> {
    pub fn geometry(&self) -> Geometry {
        Geometry { grid: self.grid, workgroup: self.signature.workgroup, cluster: self.cluster }
    }

    /// The number of the cluster that comes at `place` among those that run.
    pub(super) fn cluster_at(&self, place: usize) -> u32 {
        self.sample.map_or(place as u32, |sample| sample[place])
    }

    /// The buffer of this index as a region, under the name of the parameter that it is bound to.
    pub(super) fn region(&self, index: usize, buffer: Buffer) -> Region {
        let params = self.signature.params.iter().zip(self.args);
        let bound = params.filter(|(_, arg)| matches!(arg, Arg::Buffer(bound) if *bound == index));
        let Allocation { name, element, is_writable, sizing, reads } = &self.allocations[index];
        let mut region = match bound.map(|(param, _)| param).max_by_key(|param| param.role.is_writable()) {
            Some(param) => Region::global(&param.name, param.ty.size(), buffer, param.role.is_writable()),
            None => Region::global(name, *element, buffer, *is_writable),
        };
        (region.reads, region.sizing, region.is_traced) = (reads.clone(), *sizing, self.options.wants_touches);
        region
    }
}
