//! The names in sight at one point of a module, and the typed module so far.

use super::{
    operand_type::OperandType,
    report::{Checked, nearest, require},
    target::Target,
};
use crate::{
    finding::Finding,
    ptx::{
        Function, Module, Symbol, invalid,
        isa::{Special, StateSpace},
        module::{Reference, Selector, Variable, VariableId},
        syntax::{self, Span},
    },
};
use rustc_hash::FxHashMap;
use strum::VariantNames;

#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub symbol: Symbol,
    pub line: u32,
    /// For a function, a prototype or a list of functions.
    pub signature: Option<&'a syntax::Function>,
}

/// What a reference can be used as.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// `width` is 1, or the length of a vector.
    Register { ty: OperandType, width: u32 },
    /// Such as `%tid`.
    Special { ty: OperandType, width: u32 },
    /// Its address.
    Memory(&'a Variable),
    /// Its address.
    Function,
    /// Or anything else that is no value.
    Label,
}

#[derive(Default)]
struct Frame<'a> {
    names: FxHashMap<&'a str, Binding<'a>>,
    /// `%r<8>`, under `%r`.
    ranges: FxHashMap<&'a str, VariableId>,
}

pub struct Scope<'a> {
    pub syntax: &'a syntax::Module,
    pub target: Target,
    pub module: Module,
    /// Each function's place in the module. An alias has its target's.
    function_numbers: FxHashMap<&'a str, usize>,
    /// The module's first, and the innermost block's last.
    frames: Vec<Frame<'a>>,
}

fn numbered(name: &str) -> Option<(&str, u32)> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((stem, name[stem.len()..].parse().ok()?))
}

impl<'a> Scope<'a> {
    pub fn new(syntax: &'a syntax::Module, target: Target) -> Self {
        let (source, layout, (variables, functions)) =
            (syntax.source.clone(), syntax.layout.clone(), Default::default());
        let module = Module {
            source,
            layout,
            version: syntax.header.version,
            architecture: target.sm,
            is_specific: target.is_specific,
            variables,
            functions,
        };
        Self { syntax, target, module, function_numbers: FxHashMap::default(), frames: vec![Frame::default()] }
    }

    pub fn enter(&mut self) {
        self.frames.push(Frame::default());
    }

    pub fn leave(&mut self) {
        self.frames.pop();
    }

    pub fn function_number(&mut self, name: &'a str) -> usize {
        let name = self.syntax.aliases.iter().find(|alias| alias.name == name).map_or(name, |alias| &alias.target);
        *self.function_numbers.entry(name).or_insert_with(|| {
            self.module.functions.push(Function::default());
            self.module.functions.len() - 1
        })
    }

    fn find_in(&self, frame: &Frame<'a>, name: &str) -> Option<Binding<'a>> {
        let in_range = numbered(name).and_then(|(stem, number)| {
            let id = *frame.ranges.get(stem).filter(|&&id| Some(number) < self.module[id].count)?;
            Some(Binding { symbol: Symbol::Variable(id, number), line: self.module[id].line, signature: None })
        });
        in_range.or_else(|| frame.names.get(name).copied())
    }

    pub fn find(&self, name: &str) -> Option<Binding<'a>> {
        self.frames.iter().rev().find_map(|frame| self.find_in(frame, name))
    }

    pub fn binding(&self, name: &str) -> Checked<Binding<'a>> {
        self.find(name).ok_or_else(|| self.undeclared(name))
    }

    pub fn declare(&mut self, name: &'a str, binding: Binding<'a>) -> Checked {
        let innermost = self.frames.len() - 1;
        let earlier = self.find_in(&self.frames[innermost], name);
        self.frames[innermost].names.insert(name, binding);
        let is_function = |it: &Binding| matches!(it.symbol, Symbol::Function(_));
        let is_declaration = |it: &Binding| is_function(it) && it.signature.is_some_and(|it| it.body.is_none());
        let clash = earlier.filter(|earlier| !(is_declaration(earlier) && is_function(&binding)));
        clash.map_or(Ok(()), |earlier| Err(duplicate(name, earlier.line)))
    }

    /// An `.extern` declaration and the definition of its name are one variable.
    pub fn declare_variable(&mut self, name: &'a str, variable: Variable) -> (VariableId, Checked) {
        let (innermost, line, count) = (self.frames.len() - 1, variable.line, variable.count);
        if let Some(&Binding { symbol: Symbol::Variable(id, _), .. }) = self.frames[innermost].names.get(name)
            && (variable.is_extern || self.module[id].is_extern)
        {
            if !variable.is_extern {
                self.module.variables[id.0] = variable;
            }
            return (id, Ok(()));
        }
        let id = VariableId(self.module.variables.len());
        self.module.variables.push(variable);
        let Some(count) = count else {
            return (id, self.declare(name, Binding { symbol: Symbol::Variable(id, 0), line, signature: None }));
        };
        let frame = &mut self.frames[innermost];
        if let Some(earlier) = frame.ranges.insert(name, id) {
            return (id, Err(duplicate(&format!("{name}<…>"), self.module[earlier].line)));
        }
        let covered = |other: &str| numbered(other).is_some_and(|(stem, number)| stem == name && number < count);
        let clashes = frame.names.iter().filter(|(name, _)| covered(name)).map(|(name, binding)| (binding.line, *name));
        (id, clashes.min().map_or(Ok(()), |(line, name)| Err(duplicate(name, line))))
    }

    /// Resolves a name with any suffix, such as `%tid.x`.
    pub fn resolve(&self, span: &Span) -> Checked<Reference> {
        let name = self.syntax.text(span).trim_start_matches('-').trim_start();
        let (base, suffix) =
            name.split_once('.').map_or((name, None), |(base, suffix)| (base.trim_end(), Some(suffix)));
        let symbol = match self.find(base) {
            Some(binding) => binding.symbol,
            None if base == "_" => Symbol::Sink,
            None => {
                let special = Special::named(base).ok_or_else(|| self.undeclared(base))?;
                special.gate().admit(self.target, || format!("`{base}`")).map(|()| Symbol::Special(special))?
            }
        };
        let mut reference = Reference { symbol, element: None, selector: None, span: span.clone() };
        let Some(suffix) = suffix else { return Ok(reference) };
        match self.value(&reference) {
            Value::Register { width: 2.., .. } | Value::Special { width: 2.., .. } if suffix.len() == 1 => {
                reference.element = "xyzw".find(suffix).or("rgba".find(suffix));
            }
            Value::Register { .. } => reference.selector = selector(suffix),
            _ => {}
        }
        let has_part = reference.element.is_some() || reference.selector.is_some();
        require!(has_part, "`{base}` has no part `.{suffix}`", "Only a vector has parts: `.x`, `.y`, `.z`, `.w`.")
            .map(|()| reference)
    }

    pub fn value(&self, reference: &Reference) -> Value<'_> {
        let width = |whole: u32| if reference.element.is_some() { 1 } else { whole };
        match reference.symbol {
            Symbol::Variable(id, _) => match &self.module[id] {
                register if register.space == StateSpace::Reg => {
                    Value::Register { ty: register.ty.into(), width: width(register.vector) }
                }
                variable => Value::Memory(variable),
            },
            Symbol::Special(it) => {
                Value::Special { ty: it.ty().into(), width: width(if it.is_vector() { 4 } else { 1 }) }
            }
            Symbol::Function(_) => Value::Function,
            Symbol::Sink | Symbol::Label(_) | Symbol::Targets(_) | Symbol::Prototype => Value::Label,
        }
    }

    fn undeclared(&self, name: &str) -> Finding {
        let range = numbered(name).and_then(|(stem, number)| {
            Some((self.frames.iter().rev().find_map(|frame| frame.ranges.get(stem))?, number))
        });
        let specials = Vec::from_iter(Special::VARIANTS.iter().map(|name| format!("%{name}")));
        let known = self.frames.iter().flat_map(|frame| frame.names.keys().copied());
        let fix = if let Some((&id, number)) = range {
            let (line, name, count) = (self.module[id].line, &self.module[id].name, u64::from(number) + 1);
            format!("Raise the count on line {line} to `{name}<{count}>`.")
        } else if let Some(near) = nearest(name, known.chain(specials.iter().map(String::as_str))) {
            format!("Did you mean `{near}`? If not, declare it before this line.")
        } else {
            "Declare it before this line, in this block or one around it.".to_owned()
        };
        invalid(format!("`{name}` is not declared"), fix)
    }
}

fn selector(suffix: &str) -> Option<Box<Selector>> {
    let digits = suffix.strip_prefix(['b', 'h']).filter(|digits| !digits.is_empty())?;
    let parts = digits.chars().rev().map(|digit| digit.to_digit(10)).collect::<Option<_>>()?;
    Some(Selector { bits: if suffix.starts_with('b') { 8 } else { 16 }, parts }.into())
}

fn duplicate(name: &str, other: u32) -> Finding {
    invalid(format!("`{name}` is also declared on line {other}"), "Rename one of them, or remove it.")
}
