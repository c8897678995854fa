//! Runs a PTX kernel on the CPU, under the sanitizer.
//!
//! `decode` turns a module into the steps of `code`, once; `machine` runs those steps for a whole
//! workgroup at a time. Neither shares the logic of any operation with the reference.

mod address;
mod c_format;
mod code;
mod decode;
mod flow;
mod fragment;
mod machine;
mod numeric;

use super::syntax;
use crate::{
    base::Location,
    finding::{Finding, Kind},
    sanitize::{Argument, Buffer, Launch, Region, Site},
};
pub use address::of_buffer as address_of_buffer;
use code::Program;
use machine::{Machine, Run};
use std::{collections::BTreeMap, convert::Infallible};

/// The most shared memory that any supported GPU gives a workgroup.
const MAX_SHARED_BYTES: usize = 227 << 10;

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
    /// A thread that exits without meeting a barrier is a finding, which in CUDA it is not.
    pub strict_barriers: bool,
    /// The module's `.global` and `.const` variables. An entry replaces the variable's initializer,
    /// and a run leaves all of them here for the next.
    pub variables: BTreeMap<String, Buffer>,
    /// What `printf` wrote.
    pub printed: String,
}

impl Kernel {
    /// `place` says where a finding at an instruction should point. Where that is in the PTX itself
    /// but a call that led there has a better place, the call's is used.
    pub fn new(
        module: &syntax::Module,
        entry: &str,
        place: &dyn Fn(&syntax::Instruction) -> Location,
    ) -> Result<Self, Finding> {
        decode::program(module, entry, place).map(|program| Self { program })
    }

    pub fn run(&self, launch: &Launch, buffers: &mut [Buffer], setup: &mut Setup) -> Result<(), Vec<Finding>> {
        let program = &self.program;
        let refuse = |finding: Finding| vec![finding.at(&program.at)];
        self.check_shape(launch, setup).map_err(refuse)?;
        let params = self.pack(&setup.arguments).map_err(refuse)?;
        let variables = self.starting_values(setup).map_err(refuse)?;
        let run = Run {
            program,
            geometry: launch.geometry(),

            params: &params,
            buffers: buffers.len(),
            shared_bytes: setup.shared_bytes,
            strict_barriers: setup.strict_barriers,
        };
        let regions = {
            let hidden = [
                Region::global("the kernel's parameters", 1, Buffer::defined(params.clone().into()), false),
                Region::global("the grid's barrier", 4, Buffer::defined(vec![0; 8].into()), true),
            ];
            let named = program.variables.iter().zip(&variables);
            let named =
                named.map(|(variable, value)| Region::global(&variable.label, 0, value.clone(), variable.writable));
            hidden.into_iter().chain(named).collect()
        };
        let outcome =
            launch.run(buffers, regions, program.synchronizes_finely, &mut setup.printed, || Machine::new(&run));
        let place = |site: Site| program.places[site.0 as usize].clone();
        let kept = outcome.map_err(|faults| faults.into_iter().map(|fault| fault.locate(place)).collect::<Vec<_>>())?;
        let names = program.variables.iter().map(|variable| variable.name.clone());
        setup.variables.extend(names.zip(kept.into_iter().skip(address::FIRST_VARIABLE)));
        Ok(())
    }

    /// Refuses the launches that the driver refuses.
    fn check_shape(&self, launch: &Launch, setup: &Setup) -> Result<(), Finding> {
        let (program, workgroup, threads) = (&self.program, launch.signature.workgroup, launch.signature.threads());
        let refused = |why: String, fix: &str| Err(Finding::new(Kind::DeviceFault, why).fix(fix));
        let resize = "change `workgroup` to a size that the kernel was compiled for";
        let limit = program.max_threads.min(1024);
        if !(1..=limit).contains(&(threads as u64)) {
            return refused(format!("the kernel takes 1 to {limit} threads in a workgroup, not {threads}"), resize);
        }
        if let Some(required) = program.required_workgroup.filter(|&required| required != workgroup.map(u64::from)) {
            return refused(format!("the kernel requires a workgroup of {required:?}, not {workgroup:?}"), resize);
        }
        let shared = program.static_shared_bytes().saturating_add(setup.shared_bytes);
        if shared > MAX_SHARED_BYTES {
            let why = format!("the launch needs {shared} bytes of shared memory, and a GPU has {MAX_SHARED_BYTES}");
            return refused(why, "use smaller shared arrays, or fewer `shared_bytes`");
        }
        Ok(())
    }

    /// The bytes of the parameter space.
    fn pack(&self, args: &[Argument]) -> Result<Vec<u8>, Finding> {
        let params = &self.program.params;
        let disagreement = |what: String| Finding::new(Kind::Script, what).fix("declare the kernel's own parameters");
        if args.len() != params.len() {
            return Err(disagreement(format!("the kernel takes {} parameters, not {}", params.len(), args.len())));
        }
        let mut packed = vec![0; params.last().map_or(0, |last| last.end)];
        for (index, (arg, range)) in args.iter().zip(params).enumerate() {
            let Ok(bytes) = arg.with_addresses(|buffer| Ok::<_, Infallible>(address::of_buffer(buffer)));
            if bytes.len() != range.len() {
                return Err(disagreement(format!(
                    "parameter {} has {} bytes, not {}",
                    index + 1,
                    range.len(),
                    bytes.len()
                )));
            }
            packed[range.clone()].copy_from_slice(&bytes);
        }
        Ok(packed)
    }

    fn starting_values(&self, setup: &Setup) -> Result<Vec<Buffer>, Finding> {
        let value = |variable: &code::Variable| match setup.variables.get(&variable.name) {
            Some(given) if given.len() == variable.len => Ok(given.clone()),
            Some(given) => {
                let message = format!("`{}` has {} bytes, not {}", variable.label, variable.len, given.len());
                Err(Finding::new(Kind::Script, message).fix("give the variable a value of its own size"))
            }
            None => {
                let mut bytes = vec![0; variable.len];
                bytes[..variable.initial.len()].copy_from_slice(&variable.initial);
                Ok(Buffer::defined(bytes.into()))
            }
        };
        self.program.variables.iter().map(value).collect()
    }
}
