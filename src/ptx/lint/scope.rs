//! The names in sight at one point of a module.

use super::{
    report::{Checked, Problem, nearest, require},
    special,
    target::Target,
    types::Type,
};
use crate::ptx::syntax::{Function, Variable};
use rustc_hash::FxHashMap;

/// Where a variable is declared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Module,
    Body,
    KernelInput,
    Input,
    Output,
}

#[derive(Clone, Copy)]
pub enum Symbol<'a> {
    Variable(&'a Variable, Role),
    Function(&'a Function),
    Label,
    Targets(&'a [String]),
    Prototype(&'a Function),
}

/// What a name in an operand stands for.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Register { ty: Type, width: u32 },
    Special { ty: Type, width: u32 },
    Memory(&'a Variable, Role),
    Function,
    Label,
}

#[derive(Default)]
struct Frame<'a> {
    names: FxHashMap<&'a str, (Symbol<'a>, u32)>,
    /// `%r<8>`, under `%r`.
    ranges: FxHashMap<&'a str, &'a Variable>,
}

pub struct Scope<'a> {
    pub target: Target,
    module: Frame<'a>,
    blocks: Vec<Frame<'a>>,
}

fn numbered(name: &str) -> Option<(&str, u32)> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((stem, name[stem.len()..].parse().ok()?))
}

impl<'a> Frame<'a> {
    fn find(&self, name: &str) -> Option<(Symbol<'a>, u32)> {
        let in_range = numbered(name).and_then(|(stem, index)| {
            let variable = *self.ranges.get(stem).filter(|variable| Some(index) < variable.count)?;
            Some((Symbol::Variable(variable, Role::Body), variable.line))
        });
        in_range.or_else(|| self.names.get(name).copied())
    }
}

impl<'a> Scope<'a> {
    pub fn new(target: Target) -> Self {
        Self { target, module: Frame::default(), blocks: Vec::new() }
    }

    pub fn enter(&mut self) {
        self.blocks.push(Frame::default());
    }

    pub fn leave(&mut self) {
        self.blocks.pop();
    }

    fn innermost(&mut self) -> &mut Frame<'a> {
        self.blocks.last_mut().unwrap_or(&mut self.module)
    }

    fn frames(&self) -> impl Iterator<Item = &Frame<'a>> {
        self.blocks.iter().rev().chain([&self.module])
    }

    pub fn declare(&mut self, name: &'a str, symbol: Symbol<'a>, line: u32) -> Checked {
        let frame = self.innermost();
        let earlier = frame.find(name);
        frame.names.insert(name, (symbol, line));
        match (earlier, symbol) {
            (None, _) => Ok(()),
            (Some((Symbol::Variable(old, _), _)), Symbol::Variable(new, _)) if old.is_extern || new.is_extern => Ok(()),
            (Some((Symbol::Function(old), _)), Symbol::Function(_)) if old.body.is_none() => Ok(()),
            (Some((_, other)), _) => Err(duplicate(name, other)),
        }
    }

    pub fn declare_variable(&mut self, variable: &'a Variable, role: Role) -> Checked {
        let Some(count) = variable.count else {
            return self.declare(&variable.name, Symbol::Variable(variable, role), variable.line);
        };
        let frame = self.innermost();
        if let Some(earlier) = frame.ranges.insert(&variable.name, variable) {
            return Err(duplicate(&format!("{}<…>", variable.name), earlier.line));
        }
        let covered = |name: &str| numbered(name).is_some_and(|(stem, index)| stem == variable.name && index < count);
        let clashes = frame.names.iter().filter(|(name, _)| covered(name)).map(|(name, (_, line))| (*line, *name));
        clashes.min().map_or(Ok(()), |(line, name)| Err(duplicate(name, line)))
    }

    pub fn find(&self, name: &str) -> Option<Symbol<'a>> {
        self.frames().find_map(|frame| frame.find(name)).map(|(symbol, _)| symbol)
    }

    pub fn symbol(&self, name: &str) -> Checked<Symbol<'a>> {
        self.find(name).ok_or_else(|| self.undeclared(name))
    }

    /// Resolves a name with any suffix, such as `%tid.x`.
    pub fn value(&self, name: &str) -> Checked<Value<'a>> {
        let (base, suffix) = name.split_once('.').map_or((name, None), |(base, suffix)| (base, Some(suffix)));
        let value = match self.find(base) {
            Some(Symbol::Variable(variable, _)) if variable.space == "reg" => {
                Value::Register { ty: Type::named(&variable.ty).unwrap_or(Type::bits(32)), width: variable.vector }
            }
            Some(Symbol::Variable(variable, role)) => Value::Memory(variable, role),
            Some(Symbol::Function(_)) => Value::Function,
            Some(_) => Value::Label,
            None => {
                let (ty, width, gate) = special::named(base).ok_or_else(|| self.undeclared(base))?;
                gate.admit(self.target, || format!("`{base}`"))?;
                Value::Special { ty, width }
            }
        };
        let Some(suffix) = suffix else { return Ok(value) };
        let is_element = matches!(suffix, "x" | "y" | "z" | "w" | "r" | "g" | "b" | "a");
        match value {
            Value::Register { ty, width: 2.. } if is_element => Ok(Value::Register { ty, width: 1 }),
            Value::Special { ty, width: 2.. } if is_element => Ok(Value::Special { ty, width: 1 }),
            _ => {
                require!(false, "`{base}` has no part `.{suffix}`", "Only a vector has parts: `.x`, `.y`, `.z`, `.w`.")
                    .map(|()| value)
            }
        }
    }

    fn undeclared(&self, name: &str) -> Problem {
        let range = numbered(name)
            .and_then(|(stem, index)| Some((self.frames().find_map(|frame| frame.ranges.get(stem))?, index)));
        let known = self.frames().flat_map(|frame| frame.names.keys().copied());
        let fix = if let Some((Variable { name: stem, line, .. }, index)) = range {
            format!("Raise the count on line {line} to `{stem}<{}>`.", u64::from(index) + 1)
        } else if let Some(near) = nearest(name, known.chain(special::names().map(|name| name as &str))) {
            format!("Did you mean `{near}`? If not, declare it before this line.")
        } else {
            "Declare it before this line, in this block or one around it.".to_owned()
        };
        Problem::new(format!("`{name}` is not declared"), fix)
    }
}

fn duplicate(name: &str, other: u32) -> Problem {
    Problem::new(format!("`{name}` is also declared on line {other}"), "Rename one of them, or remove it.")
}
