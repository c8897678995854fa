//! A launch or a sequence of them, and the buffers that they share by name.

use super::{Constant, Invocation, Request, Step, require_shape, step::unbound};
use crate::{
    base::Location,
    check::{Checked, Code, Failure},
    data::{Extents, Tensor, Type},
    ir::{Param, Role},
    sanitize::{Allocation, Arg, Buffer},
};
use std::ops::Range;

#[derive(Clone)]
pub struct RunBuffer {
    pub name: String,
    /// The names of further parameters that point to it.
    pub aliases: Vec<String>,
    pub ty: Type,
    pub len: usize,
    pub initial: Option<Tensor>,
    /// In place of `initial`.
    pub constant: Option<Constant>,
    /// The last declaration that may write it.
    pub writer: Option<Location>,
    /// That of its declaration or its first contents, which its results take too.
    pub shape: Option<Extents>,
    /// How a report lays its lanes out, if the check says otherwise than that.
    report_shape: Option<Extents>,
}

impl RunBuffer {
    /// One that no step writes.
    pub fn of_data(name: String, data: Tensor) -> Self {
        let (aliases, constant, writer, shape, report_shape) = Default::default();
        Self {
            name,
            aliases,
            ty: data.ty(),
            len: data.len(),
            initial: Some(data),
            constant,
            writer,
            shape,
            report_shape,
        }
    }

    pub fn bytes(&self) -> usize {
        self.len * self.ty.size()
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || self.aliases.iter().any(|alias| alias == name)
    }

    pub fn allocation(&self) -> Allocation {
        Allocation::new(self.name.clone(), self.ty.size(), self.writer.is_some())
    }

    pub fn report_shape(&self) -> Option<&Extents> {
        self.report_shape.as_ref().or(self.shape.as_ref())
    }

    /// All of its lanes, in its shape.
    pub fn shaped(&self, lanes: Tensor) -> Checked<Tensor> {
        Ok(lanes.shaped(self.shape.as_ref().unwrap_or(&self.len.into()))?)
    }

    pub fn fresh(&self) -> Buffer {
        match (&self.initial, self.constant) {
            (Some(tensor), _) => Buffer::defined(tensor.bytes().clone()),
            (_, Some(constant)) => Buffer::constant(&constant.element(), self.bytes()),
            _ => Buffer::undefined(self.bytes()),
        }
    }
}

#[derive(Clone)]
pub struct Run {
    pub(in crate::check) buffers: Vec<RunBuffer>,
    pub(in crate::check) steps: Vec<Step>,
    pub invocations: Vec<Invocation>,
    /// It was written as a `sequence`, perhaps of one step, and so also runs on `resident`.
    pub is_sequence: bool,
}

impl Run {
    /// The buffers that some step may write, each with its index.
    pub(in crate::check) fn written(&self) -> impl Iterator<Item = (usize, &RunBuffer)> {
        self.buffers.iter().enumerate().filter(|(_, buffer)| buffer.writer.is_some())
    }

    /// The name, the type and the length of each.
    pub fn writable_buffers(&self) -> impl Iterator<Item = (&str, Type, usize)> {
        self.written().map(|(_, buffer)| (buffer.name.as_str(), buffer.ty, buffer.len))
    }

    pub fn is_cooperative(&self) -> bool {
        self.steps.iter().any(|step| step.is_cooperative())
    }

    /// Whether some buffer is passed as more than a pointer.
    pub fn has_descriptors(&self) -> bool {
        self.steps.iter().flat_map(Step::descriptors).next().is_some()
    }

    pub fn new(invocations: &[Invocation], is_sequence: bool) -> Checked<Self> {
        let mut run = Self { buffers: Vec::new(), steps: Vec::new(), invocations: invocations.to_vec(), is_sequence };
        for invocation in invocations {
            let known = run.buffers.len();
            let step = Step::new(invocation, |param, request| run.bind(param, request))?;
            // The outputs of a back end's own program start as zeros.
            for buffer in run.buffers[known..].iter_mut().filter(|_| matches!(step.kernel.code, Code::Backend(_))) {
                if buffer.initial.is_none() && buffer.constant.is_none() {
                    buffer.initial = Some(Tensor::tabulate(buffer.ty, buffer.len, |_| 0)?);
                }
            }
            match run.steps.last_mut() {
                Some(earlier) => earlier.has_dependent = step.options.dependent,
                None => invocation.require_independent()?,
            }
            run.steps.push(step);
        }
        Ok(run)
    }

    pub fn single(invocation: Invocation) -> Checked<Self> {
        Self::new(&[invocation], false)
    }

    fn bind(&mut self, param: &Param, request: Request) -> Checked<usize> {
        let name = if let Request::Named(name) = request { name } else { &param.name };
        let mut earlier = self.buffers.iter().position(|buffer| buffer.is_named(name));
        if let Request::Alias(index) = request
            && earlier != Some(index)
        {
            self.release_name(name, earlier.replace(index));
            self.buffers[index].aliases.push(name.into());
        }
        let constant = if let Request::Constant(constant) = request { Some(constant) } else { None };
        let is_new = matches!(request, Request::Empty | Request::Constant(_));
        let initial = match request {
            Request::Data(tensor) => Some(tensor.clone()),
            Request::Table(tensor) => Some(tensor),
            _ => None,
        };
        let fits_declaration = |tensor: &Tensor| {
            param.shape.as_ref().is_none_or(|shape| shape.lanes() != tensor.len() || shape.fits(&tensor.shape()))
        };
        let index = match (earlier, &initial) {
            (_, Some(_)) if param.role == Role::Output => {
                let fix = "leave it unbound, or declare it with `inout`";
                return Err(Failure::mistake(format!("`{name}` is an output, so it starts with no value"), fix));
            }
            (_, Some(tensor)) if !fits_declaration(tensor) => {
                let (declared, given) = (param.shape.clone().unwrap_or(param.len.into()), tensor.shape());
                let message = format!("`{name}` is declared with the shape {declared}, but is given {given}");
                return Err(Failure::mistake(
                    message,
                    "make the two agree; `t.permute(axes)` reorders a tensor's axes",
                ));
            }
            (Some(index), None) if !is_new => index,
            (None, None) if param.role != Role::Output && constant.is_none() => return Err(unbound(param)),
            _ => {
                self.release_name(name, earlier);
                let unfilled = constant.map_or((param.ty, param.len), |it| (it.value.ty, it.len));
                let (ty, len) = initial.as_ref().map_or(unfilled, |tensor| (tensor.ty(), tensor.len()));
                // A probe may have cut the parameter short since it was declared.
                let declared = param.shape.clone().filter(|shape| shape.lanes() == len);
                let shape = declared.or_else(|| initial.as_ref()?.shape().unless_flat());
                let (aliases, writer, report_shape) = Default::default();
                self.buffers.push(RunBuffer {
                    name: name.into(),
                    aliases,
                    ty,
                    len,
                    initial,
                    constant,
                    writer,
                    shape,
                    report_shape,
                });
                self.buffers.len() - 1
            }
        };
        let buffer = &mut self.buffers[index];
        require_shape(param, buffer.ty, buffer.len)?;
        if param.role.is_writable() && buffer.constant.is_some() {
            let message = format!("`{}` may be written, so it cannot be a `constant`", param.name);
            return Err(Failure::mistake(message, "declare it with `input`, or give it a tensor"));
        } else if param.role.is_writable() {
            buffer.writer = Some(param.at.clone());
        }
        Ok(index)
    }

    /// A buffer that loses its name is still compared.
    fn release_name(&mut self, name: &str, holder: Option<usize>) {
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
    pub(in crate::check) fn incomparable(&self) -> Vec<(usize, Range<usize>)> {
        let pointers = self.steps.iter().flat_map(|step| &step.pointers);
        let scratch = self.steps.iter().filter_map(|step| match step.args[step.kernel.foreign()?.layout.scratch?] {
            Arg::Buffer(buffer) => Some((buffer, 0..self.buffers[buffer].bytes())),
            Arg::Value(_) => None,
        });
        pointers.map(|(table, it)| (*table, it.offset..it.offset + it.descriptor.bytes())).chain(scratch).collect()
    }

    /// The type and the length of the buffer that a further step would find under `name`.
    pub fn shape_of(&self, name: &str) -> Option<(Type, usize)> {
        self.buffers.iter().find(|buffer| buffer.is_named(name)).map(|buffer| (buffer.ty, buffer.len))
    }

    /// Each further name of a writable buffer, and its first.
    pub fn aliases(&self) -> Vec<(String, String)> {
        self.written().flat_map(|(_, it)| it.aliases.iter().map(|alias| (alias.clone(), it.name.clone()))).collect()
    }

    pub(in crate::check) fn is_scripted(&self) -> bool {
        self.steps.iter().all(|step| step.kernel.program().is_some())
    }

    /// Whether some step is from a CUDA, Triton or PTX file.
    pub(in crate::check) fn has_foreign_kernel(&self) -> bool {
        self.steps.iter().any(|step| step.kernel.foreign().is_some())
    }

    pub(in crate::check) fn has_backend_kernel(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.kernel.code, Code::Backend(_)))
    }

    /// Gives a shape to the buffer that is named, or else to every writable one of that size.
    pub fn set_shape(&mut self, name: Option<&str>, shape: &Extents) -> Checked<()> {
        let named = name.map(|name| self.writable(name, "shape")).transpose()?;
        let lanes = shape.lanes();
        let (mut lengths, mut fits) = (Vec::new(), false);
        for (index, buffer) in self.buffers.iter_mut().enumerate() {
            if named.map_or(buffer.writer.is_some(), |named| named == index) {
                lengths.push(format!("`{}` has {}", buffer.name, buffer.len));
                if buffer.len == lanes {
                    (buffer.report_shape, fits) = (Some(shape.clone()), true);
                }
            }
        }
        let message = format!("the shape {shape} has {lanes} lanes, but {}", lengths.join(", and "));
        if fits { Ok(()) } else { Err(Failure::mistake(message, "give the buffer's extents, as in [rows, columns]")) }
    }

    /// The type and the shape of the writable buffer that an option names.
    pub fn writable_layout(&self, name: &str, option: &str) -> Checked<(Type, Extents)> {
        let buffer = &self.buffers[self.writable(name, option)?];
        Ok((buffer.ty, buffer.report_shape().cloned().unwrap_or(buffer.len.into())))
    }

    /// The name of a writable buffer that an option may name by an alias.
    pub fn first_name(&self, name: &str, option: &str) -> Checked<&str> {
        Ok(&self.buffers[self.writable(name, option)?].name)
    }

    /// Whether the two run the same code on the same data, and so cannot tell of each other's faults.
    pub(in crate::check) fn is_same_as(&self, other: &Self) -> bool {
        let is_same_step = |(a, b): (&Step, &Step)| {
            (a.grid, &a.args, &a.options.globals) == (b.grid, &b.args, &b.options.globals)
                && a.options.cluster == b.options.cluster
                && a.descriptors().eq(b.descriptors())
                && a.kernel.is_same_as(&b.kernel)
        };
        self.steps.len() == other.steps.len()
            && self.steps.iter().zip(&other.steps).all(is_same_step)
            && self
                .buffers
                .iter()
                .map(|it| (&it.initial, it.constant))
                .eq(other.buffers.iter().map(|it| (&it.initial, it.constant)))
    }

    /// The index of the writable buffer that an option names.
    pub(in crate::check) fn writable(&self, name: &str, option: &str) -> Checked<usize> {
        self.written().find_map(|(index, buffer)| buffer.is_named(name).then_some(index)).ok_or_else(|| {
            let names = Vec::from_iter(self.writable_buffers().map(|(name, ..)| name)).join(", ");
            let message = format!("`{option}` names `{name}`, which is not a writable buffer");
            Failure::mistake(message, format!("use one of: {names}"))
        })
    }
}
