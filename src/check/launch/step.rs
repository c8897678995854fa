//! One launch of a run, with a buffer or a value for each parameter.

use super::{Binding, Constant, Invocation, LaunchOptions};
use crate::{
    base::Location,
    check::{CheckContext, Checked, Failure, Field, Holder, Kernel, POINTER_BYTES, Path, failure::FIX_RESIDENCY},
    data::{Descriptor, Tensor, Type},
    finding::{Finding, Kind},
    ir::{Param, Role},
    ptx::emulator::MAX_SHARED_BYTES,
    sanitize::{Arg, Argument, Pointer},
};
use std::rc::Rc;

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
/// An H100 has this many workgroups in a cluster at most.
const MAX_CLUSTER: u64 = 16;

/// Where the buffer for a parameter is to come from.
pub enum Request<'a> {
    /// An earlier step's of the same name, or a new output.
    Unbound,
    Empty,
    Constant(Constant),
    Data(&'a Tensor),
    Named(&'a str),
    /// A new array of pointers or of structs, with these contents.
    Table(Tensor),
    /// The buffer of this index.
    Alias(usize),
}

#[derive(Clone)]
pub struct Step {
    pub kernel: Rc<Kernel>,
    pub grid: [u32; 3],
    pub args: Vec<Arg>,
    /// The pointers that are written before the launch, each with the buffer that holds it.
    pub pointers: Vec<(usize, Pointer)>,
    /// The next step may start before this one has ended.
    pub has_dependent: bool,
    pub options: LaunchOptions,
    pub at: Location,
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
                pointers.push((buffer, field.pointer_to(to)));
            }
        }
        let (grid, options) = (invocation.grid(), options.clone());
        let step = Self { kernel: kernel.clone(), grid, args, pointers, has_dependent: false, options, at: at.clone() };
        step.validate().map_err(|failure| failure.at(at))?;
        Ok(step)
    }

    /// One for each parameter of the compiled kernel.
    pub fn arguments(&self, path: Path, context: &mut CheckContext) -> Checked<Vec<Argument>> {
        let Some(foreign) = self.kernel.foreign() else {
            let argument = |arg: &Arg| match arg {
                Arg::Buffer(buffer) => Argument {
                    bytes: vec![0; POINTER_BYTES],
                    pointers: vec![Field::new(Holder::Code, 0).pointer_to(*buffer)],
                },
                Arg::Value(bytes) => Argument { bytes: bytes.clone(), pointers: Vec::new() },
            };
            return Ok(self.args.iter().map(argument).collect());
        };
        let fill = |(index, size)| {
            foreign
                .layout
                .fill(Holder::Argument(index), vec![0; size], &foreign.signature.params, |it| self.args.get(it))
        };
        if !foreign.unit.is_launcher() {
            self.kernel.entry_module(path, context)?;
        }
        Ok(foreign.unit.param_sizes(context)?.into_iter().enumerate().map(fill).collect())
    }

    /// Of the parameters that are no plain pointers.
    pub fn descriptors(&self) -> impl Iterator<Item = &Descriptor> {
        let fields = self.kernel.foreign().into_iter().flat_map(|foreign| &foreign.layout.fields);
        fields.map(|field| &field.descriptor).filter(|it| **it != Descriptor::Address)
    }

    pub fn groups(&self) -> u64 {
        self.grid.iter().map(|&extent| u64::from(extent)).product()
    }

    /// `None` for a launch without clusters.
    pub fn cluster(&self, path: Path, context: &mut CheckContext) -> Checked<Option<[u32; 3]>> {
        if self.kernel.program().is_some() || self.kernel.launcher().is_some() {
            return Ok(None);
        }
        let cluster =
            self.kernel.entry_module(path, context)?.cluster(self.options.cluster).map_err(|it| it.at(&self.at))?;
        let (message, fix) = match cluster {
            Some(it)
                if !(1..=MAX_CLUSTER).contains(&it.iter().fold(1, |all: u64, &it| all.saturating_mul(it.into()))) =>
            {
                (
                    format!("a cluster of {it:?} cannot be launched"),
                    format!("use from 1 to {MAX_CLUSTER} workgroups in a cluster"),
                )
            }
            Some(it) if self.grid.iter().zip(it).any(|(grid, cluster)| grid % cluster != 0) => (
                format!("a grid of {:?} is not made of whole clusters of {it:?}", self.grid),
                "`grid` counts workgroups: make each of its extents a multiple of the cluster's".into(),
            ),
            _ => return Ok(cluster),
        };
        Err(Failure::mistake(message, fix).at(&self.at))
    }

    pub fn is_cooperative(&self) -> bool {
        self.options.cooperative || self.kernel.program().is_some_and(|program| program.has_grid_barrier)
    }

    pub fn validate(&self) -> Checked<()> {
        if self.grid.iter().zip(MAX_GRID).any(|(&extent, most)| !(1..=most).contains(&extent))
            || self.groups() > u32::MAX.into()
        {
            return Err(Failure::mistake(
                format!("a grid of {:?} cannot be launched", self.grid),
                "use at least 1 workgroup along each axis, at most 65535 along y and z, and fewer than 2^31 along x and 2^32 in all",
            ));
        }
        if self.options.shared_bytes > MAX_SHARED_BYTES {
            let message = format!("no GPU has {} bytes of shared memory", self.options.shared_bytes);
            return Err(Failure::mistake(message, format!("use at most {MAX_SHARED_BYTES}")));
        }
        if self.kernel.foreign().is_none() && !self.options.globals.is_empty() {
            return Err(Failure::mistake("a scripted kernel has no `globals`", "pass the data as an `input`"));
        }
        if self.kernel.foreign().is_none() && (self.options.cluster.is_some() || self.options.dependent) {
            let fix = "write the kernel in CUDA, Triton or PTX, or leave the option out";
            return Err(Failure::mistake("a scripted kernel has no `cluster`, and cannot be `dependent`", fix));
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
            (_, Some(Binding::Empty)) => Request::Empty,
            (_, Some(Binding::Constant(constant))) => Request::Constant(*constant),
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
                    Some(&Arg::Buffer(buffer)) => Request::Alias(buffer),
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
