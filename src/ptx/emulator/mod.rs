//! Runs a PTX kernel on the CPU, under the sanitizer.
//!
//! `decode` turns a module into the steps of `code`, once, and `analysis` annotates them. `machine` runs those steps for
//! a whole workgroup at a time, with the `semantics` of each operation. No operation's logic is shared with the reference.

mod address;
mod analysis;
mod c_format;
mod code;
mod decode;
mod device_state;
mod fragment;
mod linkage;
mod machine;
mod matrix_descriptor;
mod modifiers;
mod numeric;
mod sampling;
mod semantics;
mod shared_layout;
mod sparsity;
pub mod tensor_map;
#[cfg(test)]
mod tests;

use super::Module;
use crate::{
    finding::{Awaited, Cause, Finding, Kind, Sizing},
    sanitize::{Argument, Buffer, End, KernelTraits, Launch, Outcome, Region, Site},
};
pub use address::Placement;
pub use analysis::LocalVariable;
use code::Program;
pub use decode::label;
pub use device_state::{BoundImage, DeviceState};
use itertools::Itertools;
pub use linkage::Linkage;
use machine::{LaunchConstants, Machine};
use shared_layout::SharedLayout;
use std::{collections::BTreeMap, convert::Infallible};

/// The most shared memory that any supported GPU gives a workgroup.
pub const MAX_SHARED_BYTES: usize = 227 << 10;

const GRID_BARRIER: &str = "the grid's barrier";

/// An entry point, decoded together with all that it can call.
pub struct Kernel {
    program: Program,
}

/// What only a launch of a PTX kernel has.
#[derive(Default)]
pub struct Setup {
    /// One for each parameter of the entry.
    pub arguments: Vec<Argument>,
    /// Dynamic shared memory.
    pub shared_bytes: usize,
    /// The launch names a cluster, if only one of a single workgroup.
    pub is_explicit_cluster: bool,
    /// In a scripted kernel, a thread may not exit before a barrier, and a read races even if its value is not used.
    pub is_scripted: bool,
    /// The module's `.global` and `.const` variables. An entry replaces the variable's initializer,
    /// and a run leaves all of them here for the next.
    pub variables: BTreeMap<String, Buffer>,
    /// For a kernel of a program: where each buffer lies. They are in the order of their addresses.
    pub placements: Option<Vec<Placement>>,
    /// The program has not launched it as cooperative.
    pub lacks_grid_barrier: bool,
}

impl Kernel {
    /// `entry` is an index into the module's functions. `locals` are what the source declares, if that is known.
    pub fn new(module: &Module, entry: usize, locals: &[LocalVariable]) -> Result<Self, Finding> {
        decode::program(module, entry, locals, None).map(|program| Self { program })
    }

    pub fn linked(module: &Module, entry: usize, linkage: &Linkage) -> Result<Self, Finding> {
        decode::program(module, entry, &[], Some(linkage)).map(|program| Self { program })
    }

    /// The name in PTX and the address of each variable that a linked kernel names.
    pub fn variables(&self) -> &[(String, u64)] {
        &self.program.linked_variables
    }

    pub fn static_shared_bytes(&self) -> usize {
        self.program.static_shared_bytes()
    }

    /// The places in the module of the entry, and of all that it can call.
    pub fn functions(&self) -> impl Iterator<Item = usize> {
        self.program.functions.iter().positions(Option::is_some)
    }

    /// The caller has checked the launch, the arguments and the variables against what the kernel declares.
    pub fn run(
        &self,
        launch: &Launch,
        buffers: &mut [Buffer],
        setup: &mut Setup,
        device: &mut DeviceState,
    ) -> Result<Outcome, Finding> {
        let program = &self.program;
        // Only decoding tells how much of the module's shared memory this kernel uses.
        let shared = program.static_shared_bytes().saturating_add(setup.shared_bytes);
        if shared > MAX_SHARED_BYTES {
            let why = format!("the launch needs {shared} bytes of shared memory, and a GPU has {MAX_SHARED_BYTES}");
            let finding =
                Finding::new(Kind::DeviceFault, why).fix("use smaller shared arrays, or fewer `shared_bytes`");
            return Err(finding.at(&program.places[0]));
        }
        let params = &self.pack(&setup.arguments, device);
        let (&mut Setup { shared_bytes, is_scripted, is_explicit_cluster, lacks_grid_barrier, .. }, heap) =
            (&mut *setup, std::mem::take(&mut device.heap));
        let run = LaunchConstants {
            program,
            geometry: launch.geometry(),
            params,
            buffers: buffers.len(),
            placements: setup.placements.as_deref(),
            shared_bytes,
            shared: SharedLayout::new(program, &program.shared_lens(shared_bytes), launch.geometry().cluster_size()),
            device,
            is_explicit_cluster,
            is_scripted,
            lacks_grid_barrier,
        };
        let hidden = [
            Region::global("the kernel's parameters", 1, Buffer::defined(params.clone().into()), false),
            Region::global(GRID_BARRIER, 4, Buffer::defined(vec![0; 8].into()), true),
        ];
        let named = program.variables.iter().map(|it| {
            Region::global(&it.label, 0, starting_value(it, setup), it.writable).with_sizing(Sizing::Declared)
        });
        let regions =
            hidden.into_iter().chain(named).chain(heap.into_iter().enumerate().map(machine::heap_block)).collect();
        let traits = KernelTraits {
            has_partial_sync: program.has_partial_sync,
            shared_bytes: shared,
            excuses_unused_reads: !is_scripted,
        };
        let place = |site: Site| program.places[site.0 as usize].clone();
        let (mut outcome, kept) = launch.run(buffers, regions, traits, || Machine::new(&run), place);
        if let End::Stopped(finding) = &mut outcome.end {
            name_skipped_grid_barrier(finding);
        }
        let names = program.variables.iter().map(|variable| variable.name.clone());
        let mut kept = kept.into_iter().skip(address::FIRST_VARIABLE);
        setup.variables.extend(names.zip(&mut kept));
        device.heap = kept.collect();
        Ok(outcome)
    }

    /// The bytes of the parameter space.
    fn pack(&self, arguments: &[Argument], device: &mut DeviceState) -> Vec<u8> {
        let mut packed = vec![0; self.program.params.last().map_or(0, |last| last.end)];
        for (argument, range) in arguments.iter().zip(&self.program.params) {
            let Ok(bytes) = argument.with_pointers(|pointer| Ok::<_, Infallible>(device.encode(pointer)));
            packed[range.clone()].copy_from_slice(&bytes);
        }
        packed
    }
}

/// Cooperative groups make their grid barrier of atomics, so a workgroup that skips it shows as a deadlock.
fn name_skipped_grid_barrier(finding: &mut Finding) {
    if let Cause::Deadlock(deadlock) = &*finding.cause
        && let Some((_, Awaited::Change(element, _))) = deadlock.waits.first()
        && element.region == GRID_BARRIER
        && deadlock.too_small.is_none()
        && deadlock.finished > 0
    {
        *finding.cause = Cause::GridBarrier { arrived: deadlock.waiting, all: deadlock.all };
        finding.related.clear();
    }
}

fn starting_value(variable: &code::Variable, setup: &Setup) -> Buffer {
    setup.variables.get(&variable.name).filter(|given| given.len() == variable.len).cloned().unwrap_or_else(|| {
        let mut bytes = vec![0; variable.len];
        bytes[..variable.initial.len()].copy_from_slice(&variable.initial);
        Buffer::defined(bytes.into())
    })
}
