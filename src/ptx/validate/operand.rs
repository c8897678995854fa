//! One operand against its rule.

use super::{
    instruction::Spelling,
    operand_type::OperandType,
    report::{Checked, require},
    scope::{Scope, Value},
};
use crate::{
    finding::Finding,
    ptx::{
        Operand, Symbol, invalid,
        isa::{
            Class, Modifier, Opcode, StateSpace, Type,
            form::warpgroup_shape,
            rule::{Length, Rule, Shape, Typed},
        },
        module::{Reference, Role, Variable},
        syntax::Literal,
    },
};

/// What the operands of one instruction are judged by.
pub struct Operands<'a> {
    pub opcode: Opcode,
    pub modifiers: &'a [Modifier],
    pub spelling: Spelling<'a>,
    pub is_guarded: bool,
    pub scope: &'a Scope<'a>,
}

fn is_sink(operand: &Operand) -> bool {
    operand.name().is_some_and(|name| name.symbol == Symbol::Sink)
}

fn expected(what: &str) -> Finding {
    invalid(format!("expected {what}"), format!("Write {what} there."))
}

impl Operands<'_> {
    pub fn check(&self, operand: &Operand, rule: &Rule) -> Checked {
        if let Operand::Number(Literal::Int(value)) = operand
            && let Some(allowed) = rule.limit.broken_by(*value)
        {
            return Err(invalid(format!("{value} is not allowed"), format!("Make it {allowed}.")));
        }
        match (rule.shape, operand) {
            (_, Operand::Pair(first, second)) if rule.takes_pair => {
                require!(!is_sink(first) || !is_sink(second), "both results are discarded", "Keep one of them.")?;
                self.check(first, rule)?;
                if is_sink(second) { Ok(()) } else { self.scalar(second, OperandType::PREDICATE, rule) }
            }
            _ if rule.takes_sink && is_sink(operand) => Ok(()),
            (Shape::Scalar(_), _) => self.scalar(operand, self.type_of(rule).into(), rule),
            (Shape::Vector(_, length), _) => self.vector(operand, self.type_of(rule).into(), length, rule),
            (Shape::Coordinates(_), _) => self.coordinates(operand, self.type_of(rule).into(), rule),
            (Shape::Packed, _) => self.packed(operand, rule),
            (Shape::Constant, Operand::Number(Literal::Int(_))) => Ok(()),
            (Shape::Constant, _) => Err(expected("a constant integer")),
            (Shape::Address(space), _) => self.address(operand, self.space(space)),
            (Shape::Pointer, _) => {
                self.either(operand, OperandType { bits: 64, ..OperandType::U32 }, OperandType::U32, rule)
            }
            (Shape::Size, _) => self.either(operand, OperandType::U32, OperandType::PREDICATE, rule),
            (Shape::Video, Operand::Name(name)) => self.named(name, OperandType::U32, rule),
            (Shape::Video, _) if self.spelling.opcode.ends_with(['2', '4']) => Err(expected("a register")),
            (Shape::Video, _) => self.scalar(operand, OperandType::U32, rule),
            (Shape::Label, Operand::Name(Reference { symbol: Symbol::Label(_), .. })) => Ok(()),
            (Shape::Label, _) => Err(expected("a label")),
            (Shape::Targets, Operand::Name(Reference { symbol: Symbol::Targets(_), .. })) => Ok(()),
            (Shape::Targets, _) => Err(expected("the label of a `.branchtargets` list")),
            (Shape::Any | Shape::Rest, _) => Ok(()),
        }
    }

    /// Of the operand, or of its elements.
    pub fn type_of(&self, rule: &Rule) -> Type {
        let nth = |index| self.modifiers.iter().filter_map(|modifier| modifier.ty()).nth(index).unwrap_or(Type::U32);
        match rule.shape {
            Shape::Scalar(typed) | Shape::Vector(typed, _) | Shape::Coordinates(typed) => match typed {
                Typed::Nth(index) => nth(index),
                Typed::Doubled => nth(0).doubled(),
                Typed::Fixed(ty) => ty,
            },
            Shape::Packed => nth(0),
            _ => Type::B64,
        }
    }

    /// The instruction's state space at this index; `None` for a generic address.
    fn space(&self, index: usize) -> Option<StateSpace> {
        self.modifiers.iter().filter_map(|modifier| modifier.space()).nth(index)
    }

    fn text(&self, reference: &Reference) -> &str {
        self.scope.module.name(reference)
    }

    fn either(&self, operand: &Operand, usual: OperandType, other: OperandType, rule: &Rule) -> Checked {
        self.scalar(operand, other, rule).or_else(|_| self.scalar(operand, usual, rule))
    }

    fn scalar(&self, operand: &Operand, ty: OperandType, rule: &Rule) -> Checked {
        match operand {
            Operand::Name(name) => self.named(name, ty, rule),
            // `ptxas` does not look at the length of a vector where a format is wanted.
            Operand::Vector(items) if ty.class == Class::Format && !items.is_empty() => {
                self.elements(items, OperandType::bits(ty.bits), rule)
            }
            _ if rule.is_result => Err(expected(&ty.registers())),
            Operand::Number(literal) => check_literal(*literal, ty),
            Operand::Not(name) if ty == OperandType::PREDICATE => self.named(name, ty, rule),
            Operand::Not(_) => Err(invalid("`!` applies to predicates only", "Use `not` or `cnot` first.")),
            Operand::Offset(name, _) => match self.scope.value(name) {
                // `ptxas` checks the kind of such a sum, and not its size.
                Value::Register { ty: held, .. } | Value::Special { ty: held, .. } => {
                    let sized = if ty.class == Class::Format { held } else { OperandType { bits: ty.bits, ..held } };
                    if ty.accepts(sized, false) { Ok(()) } else { Err(mismatch(self.text(name), held, ty)) }
                }
                Value::Memory(variable) => self.address_of(variable, OperandType { bits: 64, ..ty }),
                Value::Function | Value::Label => Ok(()),
            },
            Operand::Indexed(name, _) if rule.takes_variable => self.named(name, ty, rule),
            _ => Err(expected(&ty.registers())),
        }
    }

    fn named(&self, reference: &Reference, ty: OperandType, rule: &Rule) -> Checked {
        let name = self.text(reference);
        require!(
            reference.symbol != Symbol::Sink,
            "the result cannot be discarded",
            "Name a register in place of `_`."
        )?;
        match self.scope.value(reference) {
            Value::Register { ty: held, width: 1 } => require_type(name, held, ty, rule.takes_wider),
            Value::Register { width: 2.., .. } if ty.class == Class::Format => Ok(()),
            Value::Register { .. } | Value::Special { width: 2.., .. } => {
                Err(invalid(format!("`{name}` is a vector"), format!("Pick an element, such as `{name}.x`.")))
            }
            _ if rule.is_result => Err(invalid(format!("`{name}` cannot be written"), "Name a register.")),
            Value::Special { ty: held, .. } => {
                require!(
                    rule.takes_special,
                    "the special register `{name}` cannot be used directly",
                    "Copy it to a register with `mov` first."
                )?;
                let was_narrower = matches!(reference.symbol, Symbol::Special(it) if it.was_narrower());
                require_type(name, held, ty, rule.takes_wider || was_narrower)
            }
            Value::Memory(variable) => {
                require!(
                    rule.takes_variable,
                    "`{name}` is in memory, not in a register",
                    "Load it with `ld`, or take its address with `mov`."
                )?;
                self.address_of(variable, ty)
            }
            Value::Function => Ok(()),
            Value::Label => Err(invalid(format!("the label `{name}` is not a value"), "Name a register.")),
        }
    }

    /// A variable's address, used as a value.
    fn address_of(&self, variable: &Variable, ty: OperandType) -> Checked {
        let name = &variable.name;
        require!(
            ty.is_integral(),
            "the address of `{name}` is an integer",
            "Use `.u64`; to read the value, use `ld`."
        )?;
        require!(
            variable.space != StateSpace::Param || variable.role != Role::Body,
            "the argument `{name}` has no address",
            "Read it with `ld.param`."
        )?;
        require!(
            ty.bits != 32 || variable.space != StateSpace::Global || self.opcode != Opcode::Mov,
            "the address of `{name}` has 64 bits",
            "Use `mov.u64`."
        )?;
        check_space(variable, self.space(0))
    }

    fn vector(&self, operand: &Operand, ty: OperandType, length: Length, rule: &Rule) -> Checked {
        let wanted = match length {
            Length::Fixed(length) => length,
            Length::Modifier => self.modifiers.iter().find_map(|word| word.vector_len()).unwrap_or(1),
            Length::Columns(divisor) => {
                self.spelling.modifiers.iter().find_map(|word| warpgroup_shape(word)).map_or(0, |(n, _)| n / divisor)
            }
        };
        if length == Length::Modifier && wanted > 1 {
            self.check_vector_size(ty, wanted)?;
        }
        match operand {
            Operand::Vector(items) => {
                let given = items.len();
                require!(given == wanted, "the vector has {given} elements", "Give it {wanted}.")?;
                match items.as_slice() {
                    [Operand::Number(literal)] if !rule.is_result => check_literal(*literal, ty),
                    _ => self.elements(items, ty, rule),
                }
            }
            _ if wanted == 1 && length == Length::Modifier => self.scalar(operand, ty, rule),
            Operand::Name(name) => match self.scope.value(name) {
                Value::Register { ty: held, width } | Value::Special { ty: held, width }
                    if width as usize == wanted && width > 1 =>
                {
                    require_type(self.text(name), held, ty, rule.takes_wider)
                }
                _ => Err(expected(&format!("a vector of {wanted} in braces"))),
            },
            _ => Err(expected(&format!("a vector of {wanted} in braces"))),
        }
    }

    fn check_vector_size(&self, ty: OperandType, length: usize) -> Checked {
        let bits = ty.bits as usize * length;
        let target = self.scope.target;
        let is_wide_access =
            matches!(self.opcode, Opcode::Ld | Opcode::St) && matches!(self.space(0), None | Some(StateSpace::Global));
        let most =
            if is_wide_access && target.sm >= 100 && target.version >= (8, 8) && ty.bits <= 64 { 256 } else { 128 };
        require!(bits <= most, "the vector has {bits} bits, and the limit is {most}", "Split the access in two.")
    }

    /// `{a, b}` as the halves or quarters of one value.
    fn packed(&self, operand: &Operand, rule: &Rule) -> Checked {
        let whole = self.type_of(rule).bits();
        let is_whole_vector =
            |value| matches!(value, Value::Register { ty, width } if width > 1 && ty.bits * width == whole);
        match operand {
            Operand::Vector(items) if matches!(items.len(), 1 | 2 | 4) && whole >= 8 * items.len() as u32 => {
                self.elements(items, OperandType::bits(whole / items.len() as u32), rule)
            }
            Operand::Name(name) if is_whole_vector(self.scope.value(name)) => Ok(()),
            _ => Err(expected(&format!("2 or 4 registers that make up {whole} bits"))),
        }
    }

    /// `ptxas` gives a vector one type, and is laxer with it than with a single register.
    fn elements(&self, items: &[Operand], ty: OperandType, rule: &Rule) -> Checked {
        let mut common: Option<(&str, OperandType)> = None;
        let mut previous = Class::Bits;
        for item in items {
            let class = match item {
                _ if is_sink(item) && (rule.is_result || rule.shape == Shape::Packed) => continue,
                Operand::Number(Literal::Int(_)) if !rule.is_result => Class::Integer,
                Operand::Number(_) if !rule.is_result => Class::Float,
                Operand::Name(name) => {
                    let (held, name) = (self.element_type(name)?, self.text(name));
                    let (first, so_far) = *common.get_or_insert((name, held));
                    require!(
                        so_far.bits == held.bits,
                        "`{first}` and `{name}` differ in size",
                        "Use registers of one type."
                    )?;
                    if so_far != held {
                        common = Some((first, OperandType::bits(held.bits)));
                    }
                    held.class
                }
                _ => return Err(expected("registers between the braces")),
            };
            let is_mixed = matches!((previous, class), (Class::Integer, Class::Float) | (Class::Float, Class::Integer));
            require!(!is_mixed, "the vector mixes integers and floats", "Use elements of one type.")?;
            previous = class;
        }
        let Some((name, held)) = common else {
            require!(!rule.is_result, "every element is discarded", "Name a register for one of them.")?;
            let is_wrong_kind = previous == Class::Float && ty.class == Class::Integer;
            return require!(!is_wrong_kind, "floats are given for integers", "Write whole numbers.");
        };
        let passes_for_float = ty.class == Class::Float && held.class == Class::Integer && held.bits == ty.bits;
        if passes_for_float { Ok(()) } else { require_type(name, held, ty, rule.takes_wider) }
    }

    fn element_type(&self, reference: &Reference) -> Checked<OperandType> {
        let name = self.text(reference);
        match self.scope.value(reference) {
            // Next to other registers, a predicate counts as a word.
            Value::Register { ty: OperandType::PREDICATE, .. } => {
                Ok(OperandType { bits: 32, ..OperandType::PREDICATE })
            }
            Value::Register { ty, width: 1 } => Ok(ty),
            Value::Special { ty, width: 1 } => Ok(OperandType::bits(ty.bits)),
            Value::Memory(variable) if variable.dimensions.is_empty() => Ok(variable.ty.into()),
            _ => Err(invalid(format!("`{name}` cannot be an element of a vector"), "Name a register.")),
        }
    }

    fn address(&self, operand: &Operand, space: Option<StateSpace>) -> Checked {
        let reference = match operand {
            Operand::Address { base: Some(name), .. } | Operand::Indexed(name, _) => name,
            Operand::Address { base: None, .. } => {
                return require!(
                    space == Some(StateSpace::Local),
                    "only `.local` memory has constant addresses",
                    "Use a variable's name, or put the address in a register."
                );
            }
            _ => return Err(expected("an address in brackets, such as `[%rd1+4]`")),
        };
        let name = self.text(reference);
        match self.scope.value(reference) {
            Value::Register { ty, width: 1 } | Value::Special { ty, width: 1 } if ty.is_integral() && ty.bits <= 64 => {
                require!(
                    ty.bits != 32 || !self.is_long(space),
                    "`{name}` has 32 bits, and global and generic addresses have 64",
                    "Use a 64-bit register, or name the state space, such as `.shared`."
                )
            }
            Value::Memory(variable) => check_space(variable, space).and_then(|()| self.access(variable, space)),
            _ => Err(invalid(format!("`{name}` cannot hold an address"), "Use a `.u64` or `.b64` register.")),
        }
    }

    fn coordinates(&self, operand: &Operand, ty: OperandType, rule: &Rule) -> Checked {
        match operand {
            Operand::List(parts) => match parts.last() {
                Some(Operand::Vector(items)) => self.elements(items, ty, rule),
                _ => Ok(()),
            },
            _ => Err(expected("a handle and coordinates, such as `[%rd1, {%r1, %r2}]`")),
        }
    }

    /// Whether the assembler wants all 64 bits of this address.
    fn is_long(&self, space: Option<StateSpace>) -> bool {
        let is_checked = matches!(
            self.opcode,
            Opcode::Ld | Opcode::Ldu | Opcode::St | Opcode::Atom | Opcode::Red | Opcode::Prefetch | Opcode::Mbarrier
        );
        is_checked && matches!(space, None | Some(StateSpace::Global)) && !self.modifiers.contains(&Modifier::Async)
    }

    fn access(&self, variable: &Variable, space: Option<StateSpace>) -> Checked {
        let (name, home, opcode) = (&variable.name, variable.space, self.opcode);
        require!(
            space.is_some() || !matches!(home, StateSpace::Param | StateSpace::Const),
            "`{name}` is in `.{home}`, and the access is generic",
            "Write `{opcode}.{home}`."
        )?;
        if home != StateSpace::Param {
            return Ok(());
        }
        match variable.role {
            Role::KernelInput | Role::Input => require!(
                opcode != Opcode::St,
                "the parameter `{name}` is read-only",
                "Copy it to a register or to `.local` memory."
            ),
            Role::Output => {
                require!(opcode != Opcode::Ld, "the result `{name}` is write-only", "Keep its value in a register.")
            }
            Role::Body | Role::Module => require!(
                !self.is_guarded,
                "an access to the argument `{name}` cannot be guarded",
                "Guard the call, or branch around it."
            ),
        }
    }
}

fn check_space(variable: &Variable, space: Option<StateSpace>) -> Checked {
    let (name, home) = (&variable.name, variable.space);
    let space = space.unwrap_or(home);
    require!(space == home, "`{name}` is in `.{home}`, not in `.{space}`", "Write `.{home}` in the instruction.")
}

fn check_literal(literal: Literal, ty: OperandType) -> Checked {
    let float_bits = match literal {
        Literal::Int(_) => None,
        Literal::Single(_) => Some(32),
        Literal::Double(_) => Some(64),
    };
    match (ty.class, float_bits) {
        (Class::Predicate | Class::Bits | Class::Integer, None) => Ok(()),
        (Class::Bits, Some(bits)) if bits == ty.bits => Ok(()),
        (Class::Float, Some(_)) if ty.bits > 16 => Ok(()),
        (Class::Float, None) if ty.bits > 16 => {
            Err(invalid("an integer is given for a float", "Write it as `1.0` or `0f3F800000`."))
        }
        (Class::Predicate | Class::Bits | Class::Integer, Some(_)) => {
            Err(invalid("a float is given for an integer", "Write a whole number, or use a float type."))
        }
        _ => Err(invalid("this type has no constants", format!("Put its bits in a register with `mov.b{}`.", ty.bits))),
    }
}

/// `wider` allows a register of more bits.
fn require_type(name: &str, held: OperandType, wanted: OperandType, wider: bool) -> Checked {
    if wanted.accepts(held, wider) { Ok(()) } else { Err(mismatch(name, held, wanted)) }
}

fn mismatch(name: &str, held: OperandType, wanted: OperandType) -> Finding {
    let fix = format!("Use {}, converting with `cvt` or `mov` if need be.", wanted.registers());
    invalid(format!("`{name}` is {}, which does not fit", held.described()), fix)
}
