//! One launch of a kernel, as either engine sees it: its grid, its arguments and its buffers.

use super::{Buffer, Deadline, Region, Schedule, TargetGpu};
use crate::{ir::Signature, lanes::Geometry};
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
    /// Each pointer's offset among the bytes, and the index of its buffer.
    pub pointers: Vec<(usize, usize)>,
}

impl Argument {
    /// The bytes, with the addresses that an engine has given the buffers.
    pub fn with_addresses<E>(&self, address: impl Fn(usize) -> Result<u64, E>) -> Result<Vec<u8>, E> {
        let mut bytes = self.bytes.clone();
        for &(offset, buffer) in &self.pointers {
            bytes[offset..offset + 8].copy_from_slice(&address(buffer)?.to_le_bytes());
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
    /// A flag for each element, which a load of it sets. Only an experiment asks for them.
    pub reads: Option<Arc<[AtomicBool]>>,
}

pub struct Launch<'a> {
    pub signature: &'a Signature,
    pub grid: [u32; 3],
    /// One for each parameter of the signature.
    pub args: &'a [Arg],
    /// One for each buffer.
    pub allocations: &'a [Allocation],
    /// Run only these workgroups.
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
}

impl Launch<'_> {
    pub fn geometry(&self) -> Geometry {
        Geometry { grid: self.grid, workgroup: self.signature.workgroup }
    }

    /// The number of the workgroup that comes at `place` among those that run.
    pub(super) fn group_at(&self, place: usize) -> u32 {
        self.sample.map_or(place as u32, |sample| sample[place])
    }

    /// The buffer of this index as a region, under the name of the parameter that it is bound to.
    pub(super) fn region(&self, index: usize, buffer: Buffer) -> Region {
        let params = self.signature.params.iter().zip(self.args);
        let bound = params.filter(|(_, arg)| matches!(arg, Arg::Buffer(bound) if *bound == index));
        let Allocation { name, element, is_writable, reads } = &self.allocations[index];
        let mut region = match bound.map(|(param, _)| param).max_by_key(|param| param.role.is_writable()) {
            Some(param) => Region::global(&param.name, param.ty.size(), buffer, param.role.is_writable()),
            None => Region::global(name, *element, buffer, *is_writable),
        };
        region.reads = reads.clone();
        region
    }
}
