//! A valid PTX module, with every name resolved and every instruction matched to its row of the table.

use super::{
    cfg::Cfg,
    isa::{Directive, Effect, Modifier, Opcode, Special, StateSpace, Type, Version},
    syntax::{self, Declaration, Guard, Literal, Span, TextLayout},
};
use crate::base::{Location, Source};
use smallvec::SmallVec;
use std::{ops::Index, sync::Arc};

pub struct Module {
    pub source: Arc<Source>,
    pub layout: TextLayout,
    pub version: Version,
    /// 90 for `sm_90` and `sm_90a`.
    pub architecture: u32,
    /// Whether its target ends in `a` or `f`.
    pub is_specific: bool,
    /// Those of every scope, with registers and parameters.
    pub variables: Vec<Variable>,
    /// One for each name. An alias has none of its own.
    pub functions: Vec<Function>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariableId(pub usize);

/// Where a variable is declared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Module,
    Body,
    KernelInput,
    Input,
    Output,
}

#[derive(derive_more::Deref)]
pub struct Variable {
    #[deref]
    pub declaration: Declaration,
    pub role: Role,
    /// The elements that its initializer gives, each with its offset in bytes.
    pub initial: Vec<(u64, Datum)>,
}

pub enum Datum {
    Number(Literal),
    /// Of a variable or a function, plus an offset, and shifted right by so many bytes.
    Address(Symbol, i64, u32),
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub is_entry: bool,
    pub line: u32,
    pub returns: Vec<VariableId>,
    pub params: Vec<VariableId>,
    pub directives: Vec<(Directive, Vec<u64>)>,
    /// `None` for a function that the driver supplies.
    pub body: Option<Body>,
}

#[derive(Default)]
pub struct Body {
    /// Those of all its scopes, in order.
    pub instructions: Vec<Instruction>,
    pub variables: Vec<VariableId>,
    pub labels: Vec<Label>,
    /// The labels in each `.branchtargets` list.
    pub branch_tables: Vec<Vec<usize>>,
    pub cfg: Arc<Cfg>,
}

pub struct Label {
    pub name: String,
    pub line: u32,
    /// The instruction that it stands before.
    pub position: usize,
}

#[derive(Default)]
pub struct Instruction {
    pub guard: Option<Guard<Reference>>,
    pub opcode: Opcode,
    pub modifiers: SmallVec<[Modifier; 8]>,
    pub effect: Effect,
    pub operands: Vec<Operand>,
    /// The type of each operand, by its row. It is `.b64` where the row gives none.
    pub operand_types: SmallVec<[Type; 8]>,
    /// From its guard to its semicolon, and from its opcode to its last modifier.
    pub span: Span,
    pub words: Span,
    pub line: u32,
    /// The line that it came from, unless that is in none of the user's files.
    pub origin: Option<Location>,
}

pub type Operand = syntax::Operand<Reference>;

/// A name in an operand.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub symbol: Symbol,
    /// The part of a vector that `.x` to `.w` picks.
    pub element: Option<usize>,
    pub selector: Option<Box<Selector>>,
    pub span: Span,
}

/// What follows a video instruction's register in `%r1.b0` or `%r1.h32`.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    pub bits: u32,
    /// The numbers of the parts, the last first.
    pub parts: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// `_`.
    Sink,
    /// A register or a variable in memory. The number is 3 for the `%r3` of a `%r<8>`.
    Variable(VariableId, u32),
    Special(Special),
    /// An index into the module's functions.
    Function(usize),
    /// Indices into the lists of the function's body.
    Label(usize),
    Targets(usize),
    Prototype,
}

impl Module {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.functions.iter().flat_map(|function| &function.body).flat_map(|body| &body.instructions)
    }

    /// The variable that a symbol names, if it lies in `space`.
    pub fn variable_in(&self, space: StateSpace, symbol: Symbol) -> Option<&Variable> {
        if let Symbol::Variable(id, _) = symbol { Some(&self[id]).filter(|it| it.space == space) } else { None }
    }

    /// The opcode with its modifiers, as they were written: `ld.global.f32`.
    pub fn spelling(&self, instruction: &Instruction) -> String {
        self.source.text[instruction.words.clone()].split_whitespace().collect()
    }
}

impl Index<VariableId> for Module {
    type Output = Variable;

    fn index(&self, id: VariableId) -> &Variable {
        &self.variables[id.0]
    }
}

impl Function {
    /// What a directive such as `.reqntid` gives for x, y and z.
    pub fn extents(&self, wanted: Directive) -> Option<[u32; 3]> {
        let (_, numbers) = self.directives.iter().find(|(directive, _)| *directive == wanted)?;
        Some([0, 1, 2].map(|axis| numbers.get(axis).map_or(1, |&number| number.try_into().unwrap_or(u32::MAX))))
    }
}

impl Instruction {
    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers.contains(&modifier)
    }

    pub fn is_in(&self, space: StateSpace) -> bool {
        self.modifiers.iter().any(|modifier| modifier.space() == Some(space))
    }

    /// The last type that it names, which is that of its sources.
    pub fn ty(&self) -> Option<Type> {
        self.modifiers.iter().rev().find_map(|modifier| modifier.ty())
    }

    /// Cooperative groups find the grid's barrier through a register that only a cooperative launch sets.
    pub fn finds_grid_barrier(&self) -> bool {
        self.symbols().any(|symbol| matches!(symbol, Symbol::Special(Special::Envreg(_))))
    }

    /// What its operands name, other than between braces.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.operands.iter().filter_map(Operand::base).map(|name| name.symbol)
    }
}
