//! What a C++ kernel takes: the names, types and layouts of its parameters.

use crate::data::{Type, descriptor::TensorMap};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// An index into a table of types. They are kept in a table because a struct can point to its own type.
pub(super) type TypeId = usize;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CType {
    /// As the source spells it.
    pub name: String,
    pub size: usize,
    pub shape: Shape,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Shape {
    /// A C++ `bool` has one byte, where a tensor's has four.
    Number(Type),
    /// A plain `char`, which C uses both as a number and for memory of any type.
    Char,
    /// An enumeration's numbers may have either sign, as the compiler does not say which.
    Enum(Vec<(String, i64)>),
    /// Or a reference. `is_const` is about what it points to.
    Pointer { to: TypeId, is_const: bool },
    /// With several dimensions, `of` is itself an array.
    Array { of: TypeId, len: usize },
    /// Or a union, or a class. The members of bases and of anonymous members are among its own.
    Struct(Vec<Member>),
    /// `void`, or a type of which only the name is known.
    Opaque,
    /// Completes "is …".
    Unsupported(String),
}

/// A kernel's parameter, or a struct's field.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub ty: TypeId,
    /// From the start of the struct. It is 0 for a parameter.
    pub offset: usize,
}

#[derive(Clone)]
pub struct Interface {
    pub params: Vec<Member>,
    pub(super) types: Arc<Vec<CType>>,
}

impl Interface {
    pub fn get(&self, ty: TypeId) -> &CType {
        &self.types[ty]
    }

    /// Of each parameter.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.params.iter().map(|param| self.get(param.ty).size)
    }

    /// The tensor type that holds a value of the type, if it is a number.
    pub fn number(&self, ty: TypeId) -> Option<Type> {
        let CType { shape, size, .. } = self.get(ty);
        match shape {
            Shape::Number(Type::Bool) => Some(Type::U8),
            Shape::Number(number) => Some(*number),
            Shape::Char => Some(Type::I8),
            Shape::Enum(_) => Type::SCRIPTED.iter().copied().find(|it| it.is_signed() && it.size() == *size),
            _ => None,
        }
    }

    pub fn is_tensor_map(&self, ty: TypeId) -> bool {
        let CType { name, size, .. } = self.get(ty);
        *size == TensorMap::BYTES && ["TensorMap", "CUtensorMap", "TmaDescriptor"].iter().any(|it| name.contains(it))
    }

    /// The types of tensor that can lie behind a pointer to `ty`, the most natural first. `None` if any can.
    pub fn element_types(&self, ty: TypeId) -> Option<Vec<Type>> {
        let CType { shape, size, .. } = self.get(ty);
        match shape {
            Shape::Opaque | Shape::Char => None,
            // CUDA keeps fp8 in plain bytes as often as in its own classes.
            Shape::Number(fp8 @ (Type::F8E4M3 | Type::F8E5M2)) => Some(vec![*fp8, Type::U8]),
            Shape::Number(Type::U8) => Some(vec![Type::U8, Type::F8E4M3, Type::F8E5M2]),
            Shape::Number(_) => Some(Vec::from_iter(self.number(ty))),
            Shape::Enum(_) => {
                Some(Type::SCRIPTED.iter().copied().filter(|it| it.is_int() && it.size() == *size).collect())
            }
            Shape::Array { of, .. } => self.element_types(*of),
            // A script cannot put addresses into a tensor, but it can hold nulls, or what a kernel will store there.
            Shape::Pointer { .. } => Some(vec![Type::U64]),
            Shape::Unsupported(_) => Some(vec![Type::U8]),
            Shape::Struct(members) => {
                let mut types = Vec::new();
                for ty in members.iter().flat_map(|member| self.element_types(member.ty).unwrap_or(vec![Type::I8])) {
                    if !types.contains(&ty) {
                        types.push(ty);
                    }
                }
                // `int4` and `uint4` are how kernels move 16 bytes of anything, and `float4` how they move eight halves.
                if *size == 16 && members.iter().map(|it| it.name.as_str()).eq(["x", "y", "z", "w"]) {
                    return types[0].is_float().then(|| vec![types[0], Type::U8, Type::F16, Type::BF16]);
                }
                let place = if types.len() == 1 { 1 } else { 0 };
                types.retain(|&ty| ty != Type::U8);
                types.insert(place.min(types.len()), Type::U8);
                Some(types)
            }
        }
    }

    /// Whether a value of the type holds nothing, as a functor with no members does.
    pub fn is_empty(&self, ty: TypeId) -> bool {
        matches!(&self.get(ty).shape, Shape::Struct(members) if members.iter().all(|member| self.is_empty(member.ty)))
    }

    pub fn holds_pointer(&self, ty: TypeId) -> bool {
        match &self.get(ty).shape {
            Shape::Pointer { .. } => true,
            Shape::Array { of, .. } => self.holds_pointer(*of),
            Shape::Struct(members) => members.iter().any(|member| self.holds_pointer(member.ty)),
            _ => false,
        }
    }

    /// As in the source: `const float* x`.
    pub fn declaration(&self, member: &Member) -> String {
        format!("{} {}", super::symbols::shortened(&self.get(member.ty).name), member.name)
    }
}
