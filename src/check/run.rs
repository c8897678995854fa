//! What to run: launches, with their names resolved to buffers.

use super::{Checked, Failure, Kernel};
use crate::{
    base::Location,
    data::{Tensor, Type},
    ir::{Param, Role},
    sanitize::{Arg, Buffer, Finding, Kind},
};
use std::{collections::BTreeMap, rc::Rc};

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
/// An H100's, which is the most of any architecture that the emulator knows.
const MAX_SHARED_BYTES: usize = 227 << 10;
pub(super) const FIX_RESIDENCY: &str =
    "launch fewer workgroups and let each loop over more elements, or split the kernel at the barrier";

#[derive(Clone)]
pub enum Binding {
    /// A buffer's first contents, or a scalar's value.
    Data(Tensor),
    /// The buffer of this name in a sequence.
    Named(String),
}

#[derive(Clone, Default)]
pub struct LaunchOptions {
    pub grid: Option<[u32; 3]>,
    pub shared_bytes: usize,
    pub cooperative: bool,
    /// Contents for `__constant__` and `__device__` variables.
    pub globals: Vec<(String, Tensor)>,
}

/// One launch as the script describes it.
#[derive(Clone)]
pub struct Invocation {
    pub kernel: Rc<Kernel>,
    pub bindings: BTreeMap<String, Binding>,
    pub options: LaunchOptions,
    pub at: Location,
}

impl Invocation {
    pub fn grid(&self) -> [u32; 3] {
        self.options.grid.unwrap_or_else(|| self.kernel.signature().covering_grid())
    }
}

#[derive(Clone)]
pub(super) struct RunBuffer {
    pub name: String,
    pub ty: Type,
    pub len: usize,
    pub initial: Option<Tensor>,
    /// The last declaration that may write it.
    pub writer: Option<Location>,
    /// How a report lays its lanes out.
    pub shape: Option<Vec<usize>>,
}

impl RunBuffer {
    pub fn bytes(&self) -> usize {
        self.len * self.ty.size()
    }

    pub fn fresh(&self) -> Buffer {
        self.initial
            .as_ref()
            .map_or_else(|| Buffer::undefined(self.bytes()), |tensor| Buffer::defined(tensor.bytes().clone()))
    }
}

#[derive(Clone)]
pub(super) struct Step {
    pub kernel: Rc<Kernel>,
    pub grid: [u32; 3],
    pub args: Vec<Arg>,
    pub options: LaunchOptions,
    pub at: Location,
}

impl Step {
    /// `buffer` gives the index for each buffer parameter.
    pub fn new(
        invocation: &Invocation,
        mut buffer: impl FnMut(&Param, Option<&Binding>) -> Checked<usize>,
    ) -> Checked<Self> {
        let Invocation { kernel, bindings, options, at } = invocation;
        let mut arg = |param: &Param| match (param.role, bindings.get(&param.name)) {
            (Role::Scalar, Some(Binding::Data(value))) => {
                require_shape(param, value.ty(), value.len()).map(|()| Arg::Value(value.bytes().to_vec()))
            }
            (Role::Scalar, _) => Err(unbound(param)),
            (_, binding) => buffer(param, binding).map(Arg::Buffer),
        };
        let args =
            kernel.signature().params.iter().map(&mut arg).collect::<Checked<_>>().map_err(|failure| failure.at(at))?;
        let step =
            Self { kernel: kernel.clone(), grid: invocation.grid(), args, options: options.clone(), at: at.clone() };
        step.validate().map_err(|failure| failure.at(at))?;
        Ok(step)
    }

    pub fn groups(&self) -> u64 {
        self.grid.iter().map(|&extent| u64::from(extent)).product()
    }

    pub fn is_cooperative(&self) -> bool {
        self.options.cooperative || self.kernel.program().is_some_and(|program| program.has_grid_barrier)
    }

    fn validate(&self) -> Checked<()> {
        if self.grid.iter().zip(MAX_GRID).any(|(&extent, most)| !(1..=most).contains(&extent))
            || self.groups() > u32::MAX.into()
        {
            return Err(Failure::mistake(
                format!("a grid of {:?} cannot be launched", self.grid),
                "use at least 1 workgroup along each axis, at most 65535 along y and z, and fewer than 2^31 along x and 2^32 in all",
            ));
        }
        if self.options.shared_bytes > MAX_SHARED_BYTES {
            return Err(Failure::mistake(
                format!("no GPU has {} bytes of shared memory", self.options.shared_bytes),
                format!("use at most {MAX_SHARED_BYTES}"),
            ));
        }
        if self.kernel.program().is_some() && !self.options.globals.is_empty() {
            return Err(Failure::mistake("a scripted kernel has no `globals`", "pass the data as an `input`"));
        }
        // 192 multiprocessors of 2048 threads or 32 workgroups is more than any GPU has. A real one applies its own limit.
        let fit = 192 * (2048 / self.kernel.signature().threads().next_multiple_of(32)).min(32) as u64;
        if self.is_cooperative() && self.groups() > fit {
            let message = format!(
                "a grid barrier needs all {} workgroups resident at once, and no GPU holds more than {fit} of this size",
                self.groups()
            );
            return Err(Failure::mistake(message, FIX_RESIDENCY));
        }
        Ok(())
    }
}

pub(super) fn unbound(param: &Param) -> Failure {
    Failure::mistake(
        format!("{param} is given no value"),
        format!("bind it, as in `launch(k, #{{ {}: … }})`", param.name),
    )
}

/// Refuses a buffer that is not of the type and length that `param` declares.
pub(super) fn require_shape(param: &Param, ty: Type, len: usize) -> Checked<()> {
    if (ty, len) == (param.ty, param.len) {
        return Ok(());
    }
    let message =
        format!("`{}` is declared as {} elements of {}, but is given {len} of {ty}", param.name, param.len, param.ty);
    let finding = Finding::new(Kind::Script, message).related("declared here", &param.at);
    Err(finding.fix("make the two agree; `t.view(TYPE)` reinterprets a tensor, and `t.cast(TYPE)` converts it").into())
}

#[derive(Clone)]
pub struct Run {
    pub(super) buffers: Vec<RunBuffer>,
    pub(super) steps: Vec<Step>,
    pub invocations: Vec<Invocation>,
    pub is_sequence: bool,
}

impl Run {
    /// The name, the type and the length of each.
    pub fn writable_buffers(&self) -> impl Iterator<Item = (&str, Type, usize)> {
        self.buffers
            .iter()
            .filter(|buffer| buffer.writer.is_some())
            .map(|buffer| (buffer.name.as_str(), buffer.ty, buffer.len))
    }

    pub fn is_cooperative(&self) -> bool {
        self.steps.iter().any(|step| step.is_cooperative())
    }

    pub fn new(invocations: &[Invocation], is_sequence: bool) -> Checked<Self> {
        let mut run = Self { buffers: Vec::new(), steps: Vec::new(), invocations: invocations.to_vec(), is_sequence };
        for invocation in invocations {
            let step = Step::new(invocation, |param, binding| run.bind(param, binding))?;
            run.steps.push(step);
        }
        Ok(run)
    }

    fn bind(&mut self, param: &Param, binding: Option<&Binding>) -> Checked<usize> {
        let name = if let Some(Binding::Named(name)) = binding { name } else { &param.name };
        let earlier = self.buffers.iter().position(|buffer| buffer.name == *name);
        let initial = if let Some(Binding::Data(tensor)) = binding { Some(tensor.clone()) } else { None };
        let index = match (earlier, &initial) {
            (_, Some(_)) if param.role == Role::Output => {
                return Err(Failure::mistake(
                    format!("`{name}` is an output, so it starts with no value"),
                    "leave it unbound, or declare it with `inout`",
                ));
            }
            (Some(index), None) => index,
            (None, None) if param.role != Role::Output => return Err(unbound(param)),
            _ => {
                // A buffer that loses its name is still compared.
                if let Some(index) = earlier {
                    self.buffers[index].name += &format!(" before step {}", self.steps.len() + 1);
                }
                let (ty, len) = initial.as_ref().map_or((param.ty, param.len), |tensor| (tensor.ty(), tensor.len()));
                self.buffers.push(RunBuffer { name: name.clone(), ty, len, initial, writer: None, shape: None });
                self.buffers.len() - 1
            }
        };
        let buffer = &mut self.buffers[index];
        require_shape(param, buffer.ty, buffer.len)?;
        if param.role.is_writable() {
            buffer.writer = Some(param.at.clone());
        }
        Ok(index)
    }

    pub(super) fn is_scripted(&self) -> bool {
        self.steps.iter().all(|step| step.kernel.program().is_some())
    }

    pub fn writable_type(&self, name: &str, option: &str) -> Checked<Type> {
        Ok(self.buffers[self.writable(name, option)?].ty)
    }

    /// The index of the writable buffer that an option names.
    pub(super) fn writable(&self, name: &str, option: &str) -> Checked<usize> {
        self.buffers.iter().position(|buffer| buffer.name == name && buffer.writer.is_some()).ok_or_else(|| {
            let names: Vec<&str> = self
                .buffers
                .iter()
                .filter(|buffer| buffer.writer.is_some())
                .map(|buffer| buffer.name.as_str())
                .collect();
            Failure::mistake(
                format!("`{option}` names `{name}`, which is not a writable buffer"),
                format!("use one of: {}", names.join(", ")),
            )
        })
    }
}
