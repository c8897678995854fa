//! Makes a signature out of what a launch gives, for a kernel whose parameters nobody has declared.

use super::{
    LaunchRequest,
    descriptors::{Described, Form as DescribedForm},
    shown_name,
};
use crate::{
    check::{
        Binding, Code, Constant, Field, Foreign, Form, Given, Handle, Holder, Invocation, Kernel, Layout, Run, Unit,
        no_such_buffer,
    },
    data::{Extents, Scalar, Tensor, Type},
    ir::{Param, Role, Signature},
    script::{
        call::{Api, Call, Outcome, mistake, value},
        convert::{FromScript, describe, from_script},
        diagnose,
    },
};
use rhai::Dynamic;
use std::{collections::BTreeMap, rc::Rc};

/// What `empty` gives.
#[derive(Clone)]
pub(in crate::script) struct Empty {
    pub ty: Type,
    pub shape: Extents,
}

/// What `alias` gives.
#[derive(Clone)]
pub(in crate::script) struct Alias(pub String);

from_script! {
    Empty, "what `empty` gives";
    Constant, "what `constant` gives";
    Alias, "what `alias` gives";
}

pub(super) fn bind(api: &mut Api) {
    api.about("An output for a launch: a buffer that starts undefined, and must be written in full.");
    api.function("empty(TYPE, shape) -> Empty", |call| {
        let (ty, shape): (_, Extents) = (call.arg(0)?, call.arg(1)?);
        Tensor::byte_len(ty, shape.lanes())?;
        value(Empty { ty, shape })
    });
    api.about(
        "An input for a launch that holds one value everywhere, and takes no memory on the CPU. With `sample`, it tests \
         indices past 2^31.",
    );
    api.function("constant(TYPE, shape, value) -> Constant", |call| {
        let (ty, shape): (Type, Extents) = (call.arg(0)?, call.arg(1)?);
        if shape.lanes().saturating_mul(ty.size()) > Param::MAX_INPUT_BYTES {
            return mistake(
                format!("a `constant` has at most {} GiB", Param::MAX_INPUT_BYTES >> 30),
                "make it smaller",
            );
        }
        value(Constant { value: call.scalar(ty, &call.args[2])?, len: shape.lanes() })
    });
    api.about("For a launch: the same buffer as its parameter of this name.");
    api.function("alias(name) -> Alias", |call| value(Alias(call.arg(0)?)));
}

/// The buffers that a launch can use beside those that it brings.
pub(in crate::script) enum Buffers<'a> {
    /// It is not known yet whether the launch is a step of a sequence.
    Unknown,
    /// Those of the steps before it.
    Earlier(&'a Run),
    /// The function gives the handle that a value is, if it is one.
    Resident(&'a dyn Fn(&Dynamic) -> Option<Outcome<Handle>>),
}

/// What a pointer is given.
pub(super) struct Pointee {
    pub binding: Binding,
    pub ty: Type,
    pub len: usize,
    pub shape: Option<Extents>,
}

impl Pointee {
    pub const NULL: Self = Self { binding: Binding::Null, ty: Type::U8, len: 0, shape: None };

    /// A tensor of bools becomes bytes, which is what compiled kernels take.
    pub fn of(tensor: Tensor) -> Outcome<Self> {
        let tensor = if tensor.ty() == Type::Bool { tensor.bools_as_bytes()? } else { tensor };
        Ok(Self {
            ty: tensor.ty(),
            len: tensor.len(),
            shape: tensor.shape().unless_flat(),
            binding: Binding::Data(tensor),
        })
    }
}

/// Builds the signature and the bindings of one launch.
pub(super) struct Binder<'a> {
    pub call: &'a Call<'a>,
    launch: &'a LaunchRequest,
    buffers: &'a Buffers<'a>,
    pub params: Vec<Param>,
    pub fields: Vec<Field>,
    pub bindings: BTreeMap<String, Binding>,
    /// By parameter, those that are no plain pointers.
    pub described: BTreeMap<usize, Described>,
    /// Some buffer is to come from an earlier step, and those are not known yet.
    pub is_deferred: bool,
}

impl<'a> Binder<'a> {
    pub fn new(call: &'a Call<'a>, launch: &'a LaunchRequest, buffers: &'a Buffers<'a>) -> Self {
        let (params, fields, bindings, described) = Default::default();
        Self { call, launch, buffers, params, fields, bindings, described, is_deferred: false }
    }

    pub fn require_known<'n>(&self, kernel: &str, names: impl Iterator<Item = &'n str> + Clone) -> Outcome<()> {
        match self.launch.values.keys().find(|given| names.clone().all(|name| name != given.as_str())) {
            Some(name) => Err(diagnose::no_such_parameter(kernel, name, names).into()),
            None => Ok(()),
        }
    }

    /// The buffer of an earlier step. While those are not known, any name passes for a null pointer.
    pub fn earlier(&mut self, name: &str) -> Option<Pointee> {
        match self.buffers {
            Buffers::Unknown => {
                self.is_deferred = true;
                Some(Pointee::NULL)
            }
            Buffers::Earlier(run) => run.shape_of(name).map(|(ty, len)| Pointee {
                binding: Binding::Named(name.into()),
                ty,
                len,
                shape: None,
            }),
            Buffers::Resident(_) => None,
        }
    }

    /// `None` for a value that stands for no buffer. The type and the length of an alias are left to [`Self::resolve_aliases`].
    pub fn pointee(&mut self, name: &str, given: &Dynamic) -> Outcome<Option<Pointee>> {
        if let Buffers::Resident(handle) = self.buffers
            && let Some(handle) = handle(given).transpose()?
        {
            return Ok(Some(Pointee { binding: handle.binding(), ty: handle.ty, len: handle.len, shape: None }));
        }
        Ok(Some(match () {
            () if given.is_unit() => Pointee::NULL,
            () if given.is::<Tensor>() => Pointee::of(given.clone().cast())?,
            () if given.is::<Constant>() => {
                let Constant { value, len } = given.clone().cast();
                let value = if value.ty == Type::Bool { Scalar::from_bits(Type::U8, value.bits) } else { value };
                Pointee { binding: Binding::Constant(Constant { value, len }), ty: value.ty, len, shape: None }
            }
            () if given.is_string() => match self.earlier(&given.to_string()) {
                Some(pointee) => pointee,
                None => {
                    let message =
                        format!("`{name}` is given the name `{given}`, and no earlier step has such a buffer");
                    return mistake(message, "give it a tensor, or `alias(name)` for a buffer of this launch");
                }
            },
            () => match (Empty::from_script(given), Alias::from_script(given)) {
                (Some(Empty { ty, shape }), _) => Pointee {
                    binding: Binding::Empty,
                    ty: if ty == Type::Bool { Type::U8 } else { ty },
                    len: shape.lanes(),
                    shape: shape.unless_flat(),
                },
                (_, Some(Alias(other))) => Pointee { binding: Binding::Alias(other), ..Pointee::NULL },
                _ => return Ok(None),
            },
        }))
    }

    /// Gives the parameter's index.
    pub fn add_pointer(
        &mut self,
        name: &str,
        pointee: Pointee,
        is_const: bool,
        (holder, offset): (Holder, usize),
    ) -> Outcome<usize> {
        let role = match pointee.binding {
            Binding::Empty if is_const => {
                let message = format!("`{name}` points to const, so the kernel cannot fill an `empty` there");
                return mistake(message, "give it a tensor");
            }
            Binding::Empty => Role::Output,
            Binding::Null | Binding::Constant(_) => Role::Input,
            _ if is_const => Role::Input,
            _ => Role::Inout,
        };
        self.bindings.insert(name.into(), pointee.binding);
        Ok(self.add(name, role, (pointee.ty, pointee.len, pointee.shape), Field::new(holder, offset)))
    }

    /// Gives the parameter's index. Its descriptor is left to [`Self::describe`], as an alias has no type yet.
    pub fn add_described(&mut self, name: &str, described: Described, place: (Holder, usize)) -> Outcome<usize> {
        let Some(pointee) = self.pointee(name, &described.buffer)?.filter(|_| !described.buffer.is_unit()) else {
            let message = format!("the `{}` for `{name}` is over {}", described.form, describe(&described.buffer));
            return mistake(message, "give it a tensor, or `empty(TYPE, shape)`");
        };
        let index = self.add_pointer(name, pointee, described.form == DescribedForm::Texture, place)?;
        self.described.insert(index, described);
        Ok(index)
    }

    pub fn describe(&mut self) -> Outcome<()> {
        for (&index, described) in &self.described {
            self.fields[index].descriptor = described.descriptor(self.call, &self.params[index])?;
        }
        Ok(())
    }

    /// Gives the parameter's index.
    pub fn add_value(&mut self, name: &str, value: Tensor, field: Field) -> usize {
        let shape = (value.ty(), value.len(), None);
        self.bindings.insert(name.into(), Binding::Data(value));
        self.add(name, Role::Scalar, shape, field)
    }

    fn add(&mut self, name: &str, role: Role, (ty, len, shape): (Type, usize, Option<Extents>), field: Field) -> usize {
        self.params.push(Param { name: name.into(), role, ty, len, shape, at: self.launch.at.clone() });
        self.fields.push(field);
        self.params.len() - 1
    }

    /// Gives each alias the type and the length of its buffer, and names that buffer outright.
    pub fn resolve_aliases(&mut self) -> Outcome<()> {
        for index in 0..self.params.len() {
            let name = self.params[index].name.clone();
            let next = |name: &&String| {
                if let Some(Binding::Alias(other)) = self.bindings.get(*name) { Some(other) } else { None }
            };
            // More links than there are parameters make a cycle.
            let chain = std::iter::successors(next(&&name), next).take(self.params.len());
            let Some(target) = chain.last().cloned() else { continue };
            let is_buffer = |param: &&Param| {
                let is_null = matches!(self.bindings.get(&target), Some(Binding::Null)) && !self.is_deferred;
                param.name == target && param.role != Role::Scalar && next(&&target).is_none() && !is_null
            };
            let &Param { ty, len, .. } =
                self.params.iter().find(is_buffer).ok_or_else(|| no_such_buffer(&name, &target))?;
            (self.params[index].ty, self.params[index].len) = (ty, len);
            self.bindings.insert(name, Binding::Alias(target));
        }
        Ok(())
    }

    pub fn finish(
        self,
        unit: Rc<Unit>,
        workgroup: [u32; 3],
        given: Vec<(String, Given)>,
        scratch: Option<usize>,
    ) -> Outcome<Invocation> {
        let Self { launch, params, fields, bindings, .. } = self;
        let name = shown_name(&unit);
        Signature { name: name.clone(), workgroup, params: Vec::new(), at: launch.at.clone() }.validate()?;
        let signature = Signature { name, workgroup, params, at: unit.at.clone() };
        let layout = Rc::new(Layout { fields, form: Form::Inferred(given), scratch });
        let kernel = Rc::new(Kernel::new(Code::Foreign(Foreign { unit, signature, layout })));
        Ok(Invocation { kernel, bindings, options: launch.options.clone(), at: launch.at.clone() })
    }
}
