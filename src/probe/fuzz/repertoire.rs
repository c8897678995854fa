//! The operations that a random program may have.

use crate::{
    backend::{Description, operation},
    data::Type,
    ir::{Action, AtomicOp, Element, Expr, Memory, Op, Position, Program, Stmt, WarpOp},
};
use std::{str::FromStr, sync::Arc};
use strum::VariantArray;

/// The statements that are no operation, atomic, warp operation or position.
const STATEMENTS: [&str; 19] = [
    "load",
    "store",
    "copy",
    "cast",
    "bitcast",
    "param",
    "lane_id",
    "select",
    "set",
    "if",
    "loop",
    "break",
    "barrier",
    "grid_barrier",
    "assert",
    "mma",
    "shared_array",
    "local_array",
    "shared_atomic",
];

/// A name or a type that is left out stands for all.
#[derive(Clone)]
pub struct Avoided {
    name: Option<String>,
    ty: Option<Type>,
}

impl FromStr for Avoided {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named_type = |name: &str| Type::SCRIPTED.iter().copied().find(|ty| ty.to_string() == name);
        let is_known = |name: &&str| {
            let others = AtomicOp::VARIANTS
                .iter()
                .map(AtomicOp::to_string)
                .chain(Position::VARIANTS.iter().map(Position::to_string));
            let names = Op::ALL.iter().map(|op| op.name()).chain(WarpOp::ALL.map(|it| it.0)).chain(STATEMENTS);
            names.map(String::from).chain(others).any(|known| known == *name)
        };
        let (name, ty) = text.split_once(':').map_or((text, None), |(name, ty)| (name, Some(ty)));
        match (Some(name).filter(is_known), ty.map(named_type), named_type(text)) {
            (.., Some(ty)) => Ok(Self { name: None, ty: Some(ty) }),
            (Some(name), ty @ (None | Some(Some(_))), _) => Ok(Self { name: Some(name.into()), ty: ty.flatten() }),
            _ => Err("write an operation, a type, or both, as in round, f16 or div:i32"),
        }
    }
}

impl std::fmt::Display for Avoided {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&Vec::from_iter(self.name.clone().into_iter().chain(self.ty.map(|ty| ty.to_string()))).join(":"))
    }
}

#[derive(Clone, Default)]
pub struct Repertoire {
    pub backend: Option<Arc<Description>>,
    pub avoided: Vec<Avoided>,
}

impl Repertoire {
    pub(super) fn is_whole(&self) -> bool {
        self.backend.is_none() && self.avoided.is_empty()
    }

    pub(super) fn has(&self, name: &str, types: &[Type]) -> bool {
        let covers =
            |it: &Avoided| it.name.as_ref().is_none_or(|it| it == name) && it.ty.is_none_or(|ty| types.contains(&ty));
        !self.avoided.iter().any(covers) && self.backend.as_ref().is_none_or(|backend| backend.has(name, types))
    }

    pub(super) fn has_all(&self, block: &[Stmt], program: &Program) -> bool {
        block.iter().all(|Stmt { action, .. }| {
            let ((name, types), elements) = (operation(action), action.elements());
            let mut arrays =
                elements.iter().filter(|it| matches!(it.memory, Memory::Array(_))).map(|it| program.memory(it.memory));
            let inside = match action {
                Action::If { then, otherwise, .. } => self.has_all(then, program) && self.has_all(otherwise, program),
                Action::Loop(body) => self.has_all(body, program),
                Action::Let(_, Expr::Atomic(_, Element { memory: Memory::Array(_), .. }, _)) => {
                    self.has("shared_atomic", &types)
                }
                _ => true,
            };
            inside && self.has(&name, &types) && arrays.all(|it| self.has(&format!("{}_array", it.space), &[it.ty]))
        })
    }
}
