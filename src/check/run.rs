//! What to run: launches, with their names resolved to buffers.

use super::{Checked, Checker, Failure, Holder, Kernel, POINTER_BYTES, Path};
use crate::{
    base::Location,
    data::{Tensor, Type},
    finding::{Finding, Kind},
    ir::{Param, Role},
    ptx::emulator::MAX_SHARED_BYTES,
    sanitize::{Allocation, Arg, Argument, Buffer},
};
use std::{collections::BTreeMap, ops::Range, rc::Rc};

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub(super) const FIX_RESIDENCY: &str =
    "launch fewer workgroups and let each loop over more elements, or split the kernel at the barrier";

#[derive(Clone)]
pub enum Binding {
    /// A buffer's first contents, or a scalar's value.
    Data(Tensor),
    /// The buffer of this name in a sequence.
    Named(String),
    /// The same buffer as the launch's parameter of this name.
    Alias(String),
    Null,
    /// An array of pointers or of structs, whose contents are further parameters.
    Table,
}

/// Where the buffer for a parameter is to come from.
pub(super) enum Request<'a> {
    /// An earlier step's of the same name, or a new output.
    Unbound,
    Data(&'a Tensor),
    Named(&'a str),
    /// A new one that the script has no name for.
    Table(Tensor),
    /// The buffer of this index.
    Same(usize),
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
    /// The names of further parameters that point to it.
    pub aliases: Vec<String>,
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

    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || self.aliases.iter().any(|alias| alias == name)
    }

    pub fn allocation(&self) -> Allocation {
        Allocation { name: self.name.clone(), element: self.ty.size(), is_writable: self.writer.is_some() }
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
    /// The pointers that are written into buffers before the launch.
    pub pointers: Vec<StoredPointer>,
    pub options: LaunchOptions,
    pub at: Location,
}

#[derive(Clone, Copy)]
pub(super) struct StoredPointer {
    pub buffer: usize,
    pub offset: usize,
    pub to: usize,
}

impl Step {
    /// `buffer` gives the index for each buffer parameter.
    pub fn new(invocation: &Invocation, buffer: impl FnMut(&Param, Request) -> Checked<usize>) -> Checked<Self> {
        let Invocation { kernel, options, at, .. } = invocation;
        let (args, mut pointers) = (resolve(invocation, buffer).map_err(|failure| failure.at(at))?, Vec::new());
        for (field, arg) in kernel.foreign().iter().flat_map(|foreign| foreign.layout.fields.iter().zip(&args)) {
            if let (Holder::Table(table), &Arg::Buffer(to)) = (field.holder, arg)
                && let Arg::Buffer(buffer) = args[table]
            {
                pointers.push(StoredPointer { buffer, offset: field.offset, to });
            }
        }
        let (grid, options) = (invocation.grid(), options.clone());
        let step = Self { kernel: kernel.clone(), grid, args, pointers, options, at: at.clone() };
        step.validate().map_err(|failure| failure.at(at))?;
        Ok(step)
    }

    /// One for each parameter of the compiled kernel.
    pub fn arguments(&self, path: Path, checker: &mut Checker) -> Checked<Vec<Argument>> {
        let Some(foreign) = self.kernel.foreign() else {
            let argument = |arg: &Arg| match arg {
                Arg::Buffer(buffer) => Argument { bytes: vec![0; POINTER_BYTES], pointers: vec![(0, *buffer)] },
                Arg::Value(bytes) => Argument { bytes: bytes.clone(), pointers: Vec::new() },
            };
            return Ok(self.args.iter().map(argument).collect());
        };
        let fill = |(index, size)| {
            foreign
                .layout
                .fill(Holder::Argument(index), vec![0; size], &foreign.signature.params, |it| self.args.get(it))
        };
        Ok(self.kernel.linked(path, checker)?.sizes().into_iter().enumerate().map(fill).collect())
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

/// One for each parameter of the signature. Numbers come first, as a table holds them, and aliases come last.
fn resolve(invocation: &Invocation, mut buffer: impl FnMut(&Param, Request) -> Checked<usize>) -> Checked<Vec<Arg>> {
    let Invocation { kernel, bindings, .. } = invocation;
    let (params, layout) = (&kernel.signature().params, kernel.foreign().map(|foreign| &foreign.layout));
    let mut order: Vec<(usize, &Param, Option<&Binding>)> =
        params.iter().enumerate().map(|(index, param)| (index, param, bindings.get(&param.name))).collect();
    order.sort_by_key(|(_, param, binding)| (param.role != Role::Scalar, matches!(binding, Some(Binding::Alias(_)))));
    let mut args: Vec<Option<Arg>> = vec![None; params.len()];
    for (index, param, binding) in order {
        let request = match (param.role, binding) {
            (Role::Scalar, Some(Binding::Data(value))) => {
                require_shape(param, value.ty(), value.len())?;
                if layout.and_then(|it| it.fields[index].specialized.as_ref()).is_some_and(|known| known != value) {
                    let message = format!("the kernel was specialized for another value of `{}`", param.name);
                    return Err(Failure::mistake(message, "give the value to `launch`"));
                }
                args[index] = Some(Arg::Value(value.bytes().to_vec()));
                continue;
            }
            (Role::Scalar, _) => return Err(unbound(param)),
            (_, Some(Binding::Null)) => {
                args[index] = Some(Arg::Value(vec![0; POINTER_BYTES]));
                continue;
            }
            (_, None) => Request::Unbound,
            (_, Some(Binding::Data(tensor))) => Request::Data(tensor),
            (_, Some(Binding::Named(name))) => Request::Named(name),
            (_, Some(Binding::Table)) => {
                let zeros = vec![0; Tensor::byte_len(param.ty, param.len)?];
                let number = |index: usize| args[index].as_ref().filter(|arg| matches!(arg, Arg::Value(_)));
                let filled = layout.map(|layout| layout.fill(Holder::Table(index), zeros, params, number));
                Request::Table(Tensor::from_bytes(param.ty, filled.unwrap_or_default().bytes)?)
            }
            (_, Some(Binding::Alias(other))) => {
                match params.iter().position(|param| param.name == *other).and_then(|other| args[other].as_ref()) {
                    Some(&Arg::Buffer(buffer)) => Request::Same(buffer),
                    _ => return Err(no_such_buffer(&param.name, other)),
                }
            }
        };
        args[index] = Some(Arg::Buffer(buffer(param, request)?));
    }
    Ok(args.into_iter().flatten().collect())
}

pub fn no_such_buffer(alias: &str, target: &str) -> Failure {
    let message = format!("`{alias}` is an alias of `{target}`, which is no buffer of this launch");
    Failure::mistake(message, "name a parameter that is given a tensor or `empty`")
}

pub(super) fn unbound(param: &Param) -> Failure {
    Failure::mistake(
        format!("{param} is given no value"),
        format!("bind it, as in `launch(k, #{{ {}: … }})`", param.name),
    )
}

/// Refuses a buffer that is not of the type and length that `param` declares.
pub fn require_shape(param: &Param, ty: Type, len: usize) -> Checked<()> {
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
            let step = Step::new(invocation, |param, request| run.bind(param, request))?;
            run.steps.push(step);
        }
        Ok(run)
    }

    fn bind(&mut self, param: &Param, request: Request) -> Checked<usize> {
        let name = if let Request::Named(name) = request { name } else { &param.name };
        let mut earlier = self.buffers.iter().position(|buffer| buffer.is_named(name));
        if let Request::Same(index) = request
            && earlier != Some(index)
        {
            self.take_name(name, earlier.replace(index));
            self.buffers[index].aliases.push(name.into());
        }
        let initial = match request {
            Request::Data(tensor) => Some(tensor.clone()),
            Request::Table(tensor) => Some(tensor),
            _ => None,
        };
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
                self.take_name(name, earlier);
                let (ty, len) = initial.as_ref().map_or((param.ty, param.len), |tensor| (tensor.ty(), tensor.len()));
                self.buffers.push(RunBuffer {
                    name: name.into(),
                    aliases: Vec::new(),
                    ty,
                    len,
                    initial,
                    writer: None,
                    shape: None,
                });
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

    /// A buffer that loses its name is still compared.
    fn take_name(&mut self, name: &str, holder: Option<usize>) {
        let step = self.steps.len() + 1;
        if let Some(buffer) = holder.map(|index| &mut self.buffers[index]) {
            buffer.aliases.retain(|alias| alias != name);
            if buffer.name == name {
                buffer.name += &format!(" before step {step}");
            }
        }
    }

    /// The bytes that differ from path to path by design: addresses, and a compiler's scratch. Every path zeroes them
    /// after the last step.
    pub(super) fn incomparable(&self) -> Vec<(usize, Range<usize>)> {
        let pointers = self.steps.iter().flat_map(|step| &step.pointers);
        let scratch = self.steps.iter().filter_map(|step| match step.args[step.kernel.foreign()?.layout.scratch?] {
            Arg::Buffer(buffer) => Some((buffer, 0..self.buffers[buffer].bytes())),
            Arg::Value(_) => None,
        });
        pointers.map(|it| (it.buffer, it.offset..it.offset + POINTER_BYTES)).chain(scratch).collect()
    }

    /// The type and the length of the buffer that a further step would find under `name`.
    pub fn shape_of(&self, name: &str) -> Option<(Type, usize)> {
        self.buffers.iter().find(|buffer| buffer.is_named(name)).map(|buffer| (buffer.ty, buffer.len))
    }

    /// Each further name of a writable buffer, and its first.
    pub fn aliases(&self) -> Vec<(String, String)> {
        let written = self.buffers.iter().filter(|buffer| buffer.writer.is_some());
        written.flat_map(|it| it.aliases.iter().map(|alias| (alias.clone(), it.name.clone()))).collect()
    }

    pub(super) fn is_scripted(&self) -> bool {
        self.steps.iter().all(|step| step.kernel.program().is_some())
    }

    pub fn writable_type(&self, name: &str, option: &str) -> Checked<Type> {
        Ok(self.buffers[self.writable(name, option)?].ty)
    }

    /// The index of the writable buffer that an option names.
    pub(super) fn writable(&self, name: &str, option: &str) -> Checked<usize> {
        self.buffers.iter().position(|buffer| buffer.is_named(name) && buffer.writer.is_some()).ok_or_else(|| {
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
