//! Where each buffer and number of a launch goes among the parameters that a compiled kernel takes.
//!
//! A signature is flat: a struct's fields are parameters of their own, such as `w.gain`. So the sanitizer, the
//! comparison and the probes see only buffers and numbers, and the structs are put together just before the launch.

use crate::{
    data::{Descriptor, Tensor, Type},
    ir::{Param, Role},
    sanitize::{Arg, Argument, Pointer},
};
use std::{collections::BTreeMap, ops::Range};

pub const POINTER_BYTES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    /// The kernel's parameter of this index.
    Argument(usize),
    /// The buffer of the signature's parameter of this index: an array of pointers or of structs.
    Table(usize),
    /// The value is compiled into the kernel.
    Code,
}

/// The place of one parameter of the signature.
#[derive(Clone)]
pub struct Field {
    pub holder: Holder,
    pub offset: usize,
    /// The value that the kernel was specialized for, which a probe must not change.
    pub specialized: Option<Tensor>,
    /// For a buffer.
    pub descriptor: Descriptor,
    /// What the script gave, if the compiler has changed that.
    pub given_as: Option<Descriptor>,
}

impl Field {
    pub fn new(holder: Holder, offset: usize) -> Self {
        Self { holder, offset, specialized: None, descriptor: Descriptor::Address, given_as: None }
    }

    pub fn pointer_to(&self, buffer: usize) -> Pointer {
        Pointer { offset: self.offset, buffer, descriptor: self.descriptor.clone() }
    }
}

/// The outline of what a script gave for a parameter, so that it can be written out again.
#[derive(Clone)]
pub enum Given {
    /// The signature's parameter of this index.
    Param(usize),
    Fields(Vec<(String, Given)>),
    Items(Vec<Given>),
}

#[derive(Clone)]
pub enum Form {
    /// A closure declared the parameters. Each range of them is a struct, and comes after those that it holds.
    Declared(Vec<Range<usize>>),
    /// They come from the source.
    Inferred(Vec<(String, Given)>),
}

#[derive(Clone)]
pub struct Layout {
    /// One for each parameter of the signature.
    pub fields: Vec<Field>,
    pub form: Form,
    /// The parameter whose buffer is the compiler's own, and holds no result.
    pub scratch: Option<usize>,
}

/// One parameter of the kernel, as a closure declares it.
pub(super) enum Declared {
    Single(usize),
    Struct { params: Range<usize>, size: usize },
}

impl Layout {
    /// Lays each struct out as C does. `descriptors` are by parameter.
    pub fn declared(
        params: &[Param],
        structs: Vec<Range<usize>>,
        mut descriptors: BTreeMap<usize, Descriptor>,
    ) -> Self {
        let field =
            |index| Field { descriptor: descriptors.remove(&index).unwrap_or_default(), ..Field::new(Holder::Code, 0) };
        let mut fields = Vec::from_iter((0..params.len()).map(field));
        for (argument, declared) in arguments(params, &fields, &structs).into_iter().enumerate() {
            let (first, offsets) = match declared {
                Declared::Single(index) => (index, vec![0]),
                Declared::Struct { params: range, .. } => {
                    (range.start, measure(params, &fields, range, &structs).offsets)
                }
            };
            for (field, offset) in fields[first..].iter_mut().zip(offsets) {
                (field.holder, field.offset) = (Holder::Argument(argument), offset);
            }
        }
        Self { fields, form: Form::Declared(structs), scratch: None }
    }

    pub fn is_table(&self, param: usize) -> bool {
        self.scratch == Some(param) || self.fields.iter().any(|field| field.holder == Holder::Table(param))
    }

    /// What `holder` holds, on top of `bytes`. A parameter for which `arg` gives nothing is left as it is.
    pub fn fill<'a>(
        &self,
        holder: Holder,
        bytes: Vec<u8>,
        params: &[Param],
        arg: impl Fn(usize) -> Option<&'a Arg>,
    ) -> Argument {
        let mut filled = Argument { bytes, pointers: Vec::new() };
        for (index, field) in self.fields.iter().enumerate().filter(|(_, field)| field.holder == holder) {
            let room = filled.bytes.get_mut(field.offset..).unwrap_or_default();
            match arg(index) {
                Some(&Arg::Buffer(buffer)) if room.len() >= field.descriptor.bytes() => {
                    filled.pointers.push(field.pointer_to(buffer))
                }
                // A C++ bool is one byte, where ours is a word.
                Some(Arg::Value(words)) if self.is_bool_field(index, params) => {
                    room.iter_mut().zip(words.chunks(4)).for_each(|(to, word)| *to = u8::from(word != [0; 4]))
                }
                Some(Arg::Value(value)) => room.iter_mut().zip(value).for_each(|(to, from)| *to = *from),
                _ => {}
            }
        }
        filled
    }

    fn is_bool_field(&self, index: usize, params: &[Param]) -> bool {
        let is_in_struct =
            matches!(&self.form, Form::Declared(structs) if structs.iter().any(|it| it.contains(&index)));
        is_in_struct && params[index].role == Role::Scalar && params[index].ty == Type::Bool
    }
}

pub(super) fn arguments(params: &[Param], fields: &[Field], structs: &[Range<usize>]) -> Vec<Declared> {
    let (mut all, mut next) = (Vec::new(), 0);
    while next < params.len() {
        match structs.iter().rfind(|range| range.start == next) {
            Some(range) => {
                let size = measure(params, fields, range.clone(), structs).size;
                all.push(Declared::Struct { params: range.clone(), size });
                next = range.end;
            }
            None => {
                all.push(Declared::Single(next));
                next += 1;
            }
        }
    }
    all
}

struct Measured {
    /// Of each parameter in the struct.
    offsets: Vec<usize>,
    size: usize,
    align: usize,
}

fn measure(params: &[Param], fields: &[Field], range: Range<usize>, structs: &[Range<usize>]) -> Measured {
    let mut whole = Measured { offsets: Vec::new(), size: 0, align: 1 };
    while let Some(next) = Some(range.start + whole.offsets.len()).filter(|next| range.contains(next)) {
        let member = match structs.iter().rfind(|inner| inner.start == next && inner.len() < range.len()) {
            Some(inner) => measure(params, fields, inner.clone(), structs),
            None => {
                let (align, size) = match &params[next] {
                    Param { role: Role::Scalar, ty: Type::Bool, len, .. } => (1, *len),
                    Param { role: Role::Scalar, ty, len, .. } => (ty.size(), ty.size() * len),
                    _ => (fields[next].descriptor.alignment(), fields[next].descriptor.bytes()),
                };
                Measured { offsets: vec![0], size, align }
            }
        };
        let start = whole.size.next_multiple_of(member.align);
        whole.offsets.extend(member.offsets.iter().map(|offset| start + offset));
        (whole.size, whole.align) = (start + member.size, whole.align.max(member.align));
    }
    Measured { size: whole.size.next_multiple_of(whole.align), ..whole }
}
